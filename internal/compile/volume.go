package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

func (at place) volumes(requests map[string]*api.VolumeRequest) (out []model.Volume) {
	if len(requests) > maxTaskBlocks {
		at.refusef("there are %d volume blocks; the limit is %d", len(requests), maxTaskBlocks)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		v := requests[name]
		if v == nil {
			at.refusef("one volume block is null")
			continue
		}
		v.Name, v.Type = name, cmp.Or(v.Type, "host")
		if v.Type != "host" {
			at.refusef(`volume type %.64q is not supported: mount the storage on the nodes, and use type "host"`, v.Type)
			continue
		}
		at.name("volume name", name, maxNameBytes)
		at.name("volume source", v.Source, maxNameBytes)
		unsupported(at, &v.PerAlloc, "volume per_alloc", "give each volume a group of its own")
		unsupported(at, &v.Sticky, "volume sticky", "tie the group to its node with a constraint")
		unsupported(at, &v.MountOptions, "volume mount_options", "set them where the node mounts the storage")
		if v.AccessMode != "" && v.AccessMode != "single-node-multi-writer" {
			at.warnf("volume access_mode is ignored: a node's allocations share a host volume; use read_only or distinct_hosts")
		}
		if v.AttachmentMode != "" && v.AttachmentMode != "file-system" {
			at.refusef("volume attachment_mode %.64q is not supported: a host volume is a folder", v.AttachmentMode)
		}
		out = append(out, model.Volume{Name: name, Source: v.Source, ReadOnly: v.ReadOnly})
	}
	return out
}

func (at place) mounts(g *api.TaskGroup, t *api.Task) (out []model.Mount) {
	if t.Driver == model.RawExecDriver {
		unsupported(at, &t.VolumeMounts, "volume_mount under raw_exec", "the task can use the host's paths directly")
	}
	for _, m := range t.VolumeMounts {
		mount := model.Mount{
			Volume: *orDefault(m.Volume, ""), Destination: *orDefault(m.Destination, ""), ReadOnly: *m.ReadOnly,
			Propagation: oneOf(at, "volume_mount propagation_mode", cmp.Or(*m.PropagationMode, api.VolumeMountPropagationPrivate),
				api.VolumeMountPropagationPrivate, api.VolumeMountPropagationHostToTask, api.VolumeMountPropagationBidirectional),
		}
		if volume := g.Volumes[mount.Volume]; volume == nil {
			at.refusef("volume_mount volume %.64q is not one of the group's", mount.Volume)
		} else if volume.ReadOnly {
			mount.ReadOnly = true
		}
		at.name("volume_mount destination", mount.Destination, maxPathBytes)
		if *m.SELinuxLabel != "" {
			at.warnf("volume_mount selinux_label is ignored: label the folder on the node")
		}
		out = append(out, mount)
	}
	return out
}
