package network

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"drover/drivers/netns"
)

func isNamespace(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.NSFS_MAGIC
}

// makeNamespace mounts a new namespace at path, unless one is there. The mount keeps it with no process.
func makeNamespace(path string) error {
	if isNamespace(path) {
		return nil
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return netns.WithinNew(func() error { return os.NewSyscallError("mount", unix.Mount(netns.Own, path, "", unix.MS_BIND, "")) })
}

func removeNamespace(path string) error {
	if !isNamespace(path) {
		return nil
	}
	if err := unix.Unmount(path, unix.MNT_DETACH); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return os.NewSyscallError("umount", err)
	}
	return nil
}

// prepareNamespace brings up loopback, and lets tasks without capabilities bind
// low ports, which here are no one else's.
func prepareNamespace(path string) error {
	return netns.Within(path, func() error {
		_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0o644) // a convenience
		loopback, err := netlink.LinkByName("lo")
		if err != nil {
			return err
		}
		return netlink.LinkSetUp(loopback)
	})
}

// hasAddress reports whether the namespace at path holds this address, which tells it from a fresh one.
func hasAddress(path, address string) (found bool) {
	_ = netns.Within(path, func() error {
		all, err := net.InterfaceAddrs()
		found = slices.ContainsFunc(all, func(a net.Addr) bool {
			prefix, ok := a.(*net.IPNet)
			return ok && prefix.IP.String() == address
		})
		return err
	})
	return found
}
