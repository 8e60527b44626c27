package exec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"drover/drivers"
)

// usualFiles is the host's programs, and what they need of /etc to link, to
// resolve names and to check certificates. It leaves out /etc/ssl/private.
var usualFiles = []string{
	"/bin", "/lib", "/lib32", "/lib64", "/sbin", "/usr",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d",
	"/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/localtime", "/etc/os-release", "/etc/mime.types",
	"/etc/hosts", "/etc/resolv.conf", "/etc/protocols", "/etc/services",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/java*", "/etc/python3*",
}

var propagations = map[string]int{
	"": unix.MS_PRIVATE, "private": unix.MS_PRIVATE, "host-to-task": unix.MS_SLAVE, "bidirectional": unix.MS_SHARED,
}

const logsPath = drivers.SharedPath + "/logs"

// addFiles makes a task's folder its root, and mounts there what it is shown of the host.
func (c Config) addFiles(config *configs.Config, task drivers.Task) (err error) {
	if config.Rootfs, err = filepath.EvalSymlinks(task.Dir); err != nil {
		return err
	}
	mounts, err := c.mounts(task)
	if err != nil {
		return err
	}
	for _, mount := range mounts {
		// A task that cannot mount has nothing to send back but the mounts that its job puts below a volume.
		if mount.Propagation == "bidirectional" && !slices.Contains(config.Capabilities.Effective, "CAP_SYS_ADMIN") {
			mount.Propagation = "host-to-task"
		}
		if err := checkMountPoint(task, mount.Destination); err != nil {
			return err
		}
		if mount.Source, err = filepath.EvalSymlinks(mount.Source); err != nil {
			return fmt.Errorf("mounting %s: %w", mount.Destination, err)
		}
		config.Mounts = append(config.Mounts, bind(mount))
		config.MaskPaths = append(config.MaskPaths, c.hiddenIn(mount)...)
		if propagations[mount.Propagation] == unix.MS_SHARED {
			config.RootPropagation = unix.MS_SHARED | unix.MS_REC
		}
	}
	return nil
}

// mounts lists what a task is shown, parents first. Its own mounts replace the host's files.
func (c Config) mounts(task drivers.Task) ([]drivers.Mount, error) {
	all := map[string]drivers.Mount{}
	for source, destination := range c.hostFiles() {
		if _, err := os.Stat(source); err == nil {
			destination = filepath.Join("/", destination)
			all[destination] = drivers.Mount{Source: source, Destination: destination, ReadOnly: true}
		}
	}
	for _, mount := range task.Mounts {
		given := mount.Destination
		mount.Destination = filepath.Join("/", given)
		if slices.Contains(strings.Split(given, "/"), "..") || reserved(mount.Destination) {
			return nil, fmt.Errorf("nothing can be mounted at %q", given)
		}
		all[mount.Destination] = mount
	}
	all[drivers.SharedPath] = drivers.Mount{Source: task.SharedDir, Destination: drivers.SharedPath}

	return slices.SortedFunc(maps.Values(all), func(a, b drivers.Mount) int { return cmp.Compare(a.Destination, b.Destination) }), nil
}

func (c Config) hostFiles() map[string]string {
	if c.ChrootEnv != nil {
		return c.ChrootEnv
	}
	files := map[string]string{}
	for _, pattern := range usualFiles {
		paths, _ := filepath.Glob(pattern) // it fails only on a bad pattern
		for _, path := range paths {
			files[path] = path
		}
	}
	return files
}

func reserved(path string) bool {
	return path == "/" || path == "/dev" || path == drivers.SharedPath ||
		slices.ContainsFunc([]string{"/proc", "/sys", logsPath}, func(dir string) bool { return within(dir, path) })
}

// within reports whether a clean path is dir or lies below it.
func within(dir, path string) bool { return dir == "/" || strings.HasPrefix(path+"/", dir+"/") }

// checkMountPoint refuses a path on which an earlier run has left a link or a
// special file. libcontainer would not follow a link out of the root, but the
// mount would land in a place of the task's choosing.
func checkMountPoint(task drivers.Task, destination string) error {
	dir, rest := task.Dir, destination
	if within(drivers.SharedPath, destination) && destination != drivers.SharedPath {
		dir, rest = task.SharedDir, strings.TrimPrefix(destination, drivers.SharedPath)
	}
	for name := range strings.SplitSeq(rest[1:], "/") {
		dir = filepath.Join(dir, name)
		info, err := os.Lstat(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return fmt.Errorf("mounting %s: %w", destination, err)
		case !info.IsDir() && !info.Mode().IsRegular():
			return fmt.Errorf("cannot mount %s: %q in the task's folder is a link or a special file", destination, name)
		}
	}
	return nil
}

// hiddenIn returns where the agent's files would show through a mount.
func (c Config) hiddenIn(mount drivers.Mount) (paths []string) {
	for _, hidden := range c.Hidden {
		hidden, err := filepath.EvalSymlinks(hidden)
		if err == nil && within(mount.Source, hidden) {
			paths = append(paths, filepath.Join(mount.Destination, strings.TrimPrefix(hidden, mount.Source)))
		}
	}
	return paths
}

// hasMountSetattr is true from Linux 5.12, which can make a whole tree of mounts read-only.
var hasMountSetattr = sync.OnceValue(func() bool {
	return !errors.Is(unix.MountSetattr(-1, "", 0, &unix.MountAttr{}), unix.ENOSYS)
})

func bind(mount drivers.Mount) *configs.Mount {
	out := &configs.Mount{
		Source: mount.Source, Destination: mount.Destination, Device: "bind", Flags: unix.MS_BIND | unix.MS_REC,
		PropagationFlags: []int{propagations[mount.Propagation] | unix.MS_REC},
	}
	switch {
	case mount.ReadOnly && hasMountSetattr():
		out.RecAttr = &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	case mount.ReadOnly: // without the mounts below it, which would stay writable
		out.Flags = unix.MS_BIND | unix.MS_RDONLY
	}
	return out
}
