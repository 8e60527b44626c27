package runner

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"drover/client/allocdir"
	"drover/client/artifact"
	"drover/drivers"
	"drover/internal/model"
)

func (l *launch) mountVolumes() error {
	if len(l.spec.Mounts) == 0 {
		return nil
	}
	if !l.place.Isolated {
		return fmt.Errorf("the %s driver cannot mount volumes", l.spec.Driver)
	}
	env, volumes := l.env(), l.group().Volumes
	for _, mount := range l.spec.Mounts {
		i := slices.IndexFunc(volumes, func(v model.Volume) bool { return v.Name == mount.Volume })
		if i < 0 {
			return fmt.Errorf("the group has no volume %q", mount.Volume)
		}
		offered, found := l.place.Node.HostVolumes[volumes[i].Source]
		if !found {
			return fmt.Errorf("this node has no host volume %q", volumes[i].Source)
		}
		l.out.Mounts = append(l.out.Mounts, drivers.Mount{
			Source: offered.Path, Destination: filepath.Join("/", env.Expand(mount.Destination)),
			ReadOnly: offered.ReadOnly || volumes[i].ReadOnly || mount.ReadOnly, Propagation: mount.Propagation,
		})
	}
	return nil
}

// writePayload leaves alone a file that the task may have changed since.
func (l *launch) writePayload() error {
	dispatch := l.place.Job.Launch
	if l.spec.PayloadFile == "" || dispatch == nil || len(dispatch.Payload) == 0 || !l.first {
		return nil
	}
	if err := l.place.Dir.WriteFile(l.name, filepath.Join("local", l.spec.PayloadFile), dispatch.Payload, l.owner()); err != nil {
		return fmt.Errorf("writing the dispatch payload: %w", err)
	}
	return nil
}

// fetchArtifacts downloads those that the task does not have yet, in order.
func (l *launch) fetchArtifacts() error {
	var have int
	if l.locked(func(t *task) { have = t.Fetched }); have >= len(l.spec.Artifacts) {
		return nil
	}
	l.tell(model.EventDownloading, "Client is downloading artifacts")
	request := artifact.Request{Expand: l.ownEnv().Expand, AllocDir: string(l.place.Dir), Task: l.name, User: l.user(), GID: l.gid()}
	for _, request.Spec = range l.spec.Artifacts[have:] {
		if err := l.alloc.host.Artifacts.Fetch(l.ctx, request); err != nil {
			return stepError{err, model.EventDownloadFailed, !errors.Is(err, artifact.ErrInvalid)}
		}
		l.change(func(t *task) { t.Fetched++ })
	}
	return nil
}

// user returns the user of the host that the task runs as, or "" if that is the
// agent's or only an image knows.
func (l *launch) user() string {
	name, _, _ := strings.Cut(l.env().Expand(l.spec.User), ":")
	switch _, err := strconv.Atoi(name); {
	case l.spec.Driver == model.DockerDriver && err != nil:
		return ""
	case l.spec.Driver == model.ExecDriver && name == "":
		return "nobody"
	}
	return name
}

// gid returns the group of a user that is written as UID:GID, or nil.
func (l *launch) gid() *int {
	_, group, _ := strings.Cut(l.env().Expand(l.spec.User), ":")
	if gid, err := strconv.Atoi(group); err == nil {
		return &gid
	}
	return nil
}

// owner returns whom the files that only the task may read should belong to, or nil if that is not known.
func (l *launch) owner() *allocdir.Owner {
	name := l.user()
	switch uid, err := strconv.Atoi(name); {
	case name == "" && !l.place.Isolated:
		return &allocdir.Owner{UID: os.Geteuid(), GID: os.Getegid()}
	case os.Geteuid() != 0 || l.spec.Driver == model.DockerDriver: // whose users may be mapped to others
		return nil
	case err == nil:
		return &allocdir.Owner{UID: uid, GID: os.Getegid()}
	}
	account, err := user.Lookup(name)
	if err != nil {
		return nil // the driver says what is wrong with a name
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	return &allocdir.Owner{UID: uid, GID: gid}
}
