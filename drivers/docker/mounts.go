package docker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"golang.org/x/sys/unix"

	"drover/drivers"
	"drover/drivers/taskfile"
	"drover/internal/model"
)

const pinsName = "mounts"

// addMounts gives a container the task's folders, Task.Mounts and the job's own mounts.
func (c *Config) addMounts(host *container.HostConfig, task drivers.Task, job *model.Docker) error {
	if err := openFolders(task); err != nil {
		return err
	}
	given, err := givenMounts(task, job)
	if err != nil {
		return err
	}
	own := []model.DockerMount{
		{Type: model.DockerBind, Source: "../alloc", Target: drivers.SharedPath},
		{Type: model.DockerBind, Source: "local", Target: drivers.LocalPath},
		{Type: model.DockerBind, Source: "secrets", Target: drivers.SecretsPath},
	}
	if os.Geteuid() == 0 {
		own = append(own, model.DockerMount{Type: model.DockerBind, Source: "../alloc/logs", Target: drivers.SharedPath + "/logs", ReadOnly: true})
	}
	var all []model.DockerMount
	for i, m := range slices.Concat(own, job.Mounts) {
		confined := m.Type == model.DockerBind && !m.ReachesHost()
		switch m.Source = task.Expand(m.Source); {
		case confined:
			if m.Source, err = confine(task, m, i); err != nil {
				return fmt.Errorf("the mount at %q: %w", m.Target, err)
			}
		case m.Type == model.DockerBind && !path.IsAbs(m.Source):
			m.Source = filepath.Join(task.Dir, m.Source)
		}
		if confined || m.Create {
			m.Relabel, m.Create = cmp.Or(m.Relabel, c.SELinuxLabel), !confined
		}
		all = append(all, m)
	}
	// A task that cannot mount has nothing to send back but the mounts that its job puts below a volume.
	propagation := map[string]string{"host-to-task": "rslave", "bidirectional": "rslave"}
	if job.Privileged || slices.Contains(job.CapAdd, "sys_admin") || slices.Contains(job.CapAdd, "all") {
		propagation["bidirectional"] = "rshared"
	}
	for _, m := range given {
		if !slices.ContainsFunc(job.Mounts, func(own model.DockerMount) bool { return own.Target == m.Destination }) {
			all = append(all, model.DockerMount{
				Type: model.DockerBind, Source: m.Source, Target: m.Destination, ReadOnly: m.ReadOnly, Propagation: propagation[m.Propagation],
			})
		}
	}
	for i, m := range all {
		m.Target = path.Join("/", m.Target)
		if slices.ContainsFunc(all[i+1:], func(later model.DockerMount) bool { return path.Join("/", later.Target) == m.Target }) {
			continue
		}
		if err := addMount(host, m); err != nil {
			return err
		}
	}
	return nil
}

func addMount(host *container.HostConfig, m model.DockerMount) error {
	if m.Create || m.Relabel != "" { // only the older, textual form does these
		if strings.Contains(m.Source+m.Target, ":") {
			return fmt.Errorf("the mount at %q has a colon in a path: use a mount block", m.Target)
		}
		options := []string{"rw", m.Propagation, m.Relabel}
		if m.ReadOnly {
			options[0] = "ro"
		}
		options = slices.DeleteFunc(options, func(option string) bool { return option == "" })
		host.Binds = append(host.Binds, m.Source+":"+m.Target+":"+strings.Join(options, ","))
		return nil
	}
	out := mount.Mount{Type: mount.Type(m.Type), Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
	switch m.Type {
	case model.DockerBind:
		out.BindOptions = &mount.BindOptions{Propagation: mount.Propagation(m.Propagation)}
	case model.DockerVolume:
		out.VolumeOptions = &mount.VolumeOptions{NoCopy: m.NoCopy, Labels: m.Labels, DriverConfig: &mount.Driver{Name: m.Driver, Options: m.DriverOptions}}
	case model.DockerTmpfs:
		out.TmpfsOptions = &mount.TmpfsOptions{SizeBytes: m.SizeBytes, Mode: fs.FileMode(m.Mode)}
	}
	host.Mounts = append(host.Mounts, out)
	return nil
}

// openFolders lets the container's user, whom only the image knows, write the
// task's folders. The folder around them keeps the host's other users out.
func openFolders(task drivers.Task) error {
	root, err := os.OpenRoot(task.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return cmp.Or(root.Chmod(".", 0o700), root.Chmod("local", 0o777), root.Chmod("secrets", 0o777))
}

// confine returns the host's path for a bind that must stay within the task's
// folder or the shared one, whatever links have been planted there.
func confine(task drivers.Task, m model.DockerMount, number int) (string, error) {
	base, name := task.Dir, path.Clean(m.Source)
	below, shared := strings.CutPrefix(name+"/", "../alloc/")
	if shared {
		base, name = task.SharedDir, path.Clean(below)
	}
	if m.Create {
		if root, err := os.OpenRoot(base); err == nil {
			_ = root.MkdirAll(name, 0o755) // it may be a file; whatever else is wrong shows below
			root.Close()
		}
	}
	file, err := os.OpenFile(filepath.Join(base, name), unix.O_PATH, 0)
	if err != nil {
		return "", fmt.Errorf("%q is not in the allocation's folder", m.Source)
	}
	defer file.Close()
	opened := taskfile.PathOf(file)
	found, err1 := os.Readlink(opened)
	base, err2 := filepath.EvalSymlinks(base)
	switch {
	case err1 != nil || err2 != nil:
		return "", cmp.Or(err1, err2)
	case !strings.HasPrefix(found+"/", base+"/"):
		return "", fmt.Errorf("%q is not in the allocation's folder", m.Source)
	case !shared || found == base: // no task that runs now can change the way there
		return found, nil
	}
	return pin(opened, filepath.Join(task.StateDir, pinsName, strconv.Itoa(number)))
}

// pin mounts an open file at a path out of tasks' reach. Given its own path,
// dockerd would follow a link that another task had swapped in since the check.
func pin(opened, at string) (string, error) {
	info, err := os.Stat(opened)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(at), 0o700)); err != nil {
		return "", err
	}
	if info.IsDir() {
		err = os.Mkdir(at, 0o700)
	} else {
		err = os.WriteFile(at, nil, 0o600)
	}
	if err == nil {
		err = unix.Mount(opened, at, "", unix.MS_BIND, "")
	}
	if errors.Is(err, unix.EPERM) {
		return "", errors.New("only an agent that is root can mount a part of the shared folder: mount ../alloc whole")
	}
	return at, err
}

func unpin(stateDir string) error {
	dir := filepath.Join(stateDir, pinsName)
	pins, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range pins {
		at := filepath.Join(dir, entry.Name())
		_ = unix.Unmount(at, unix.MNT_DETACH) // if it stays mounted, Remove says so
		err = cmp.Or(err, os.Remove(at))
	}
	return err
}
