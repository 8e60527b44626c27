package inspect

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sys/unix"
)

// showHost leaves out the environment, which may hold secrets, and whatever cannot be read.
func (a Agent) showHost(w http.ResponseWriter, _ *http.Request) error {
	resolvConf, _ := os.ReadFile("/etc/resolv.conf")
	hosts, _ := os.ReadFile("/etc/hosts")
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(api.HostDataResponse{AgentID: a.Name, HostData: &api.HostData{ // it fails only if the caller has left
		OS: uname(), Network: interfaces(), ResolvConf: string(resolvConf), Hosts: string(hosts), Disk: disks(),
	}})
	return nil
}

func uname() string {
	var name unix.Utsname
	_ = unix.Uname(&name)
	var words []string
	for _, field := range [][]byte{name.Sysname[:], name.Nodename[:], name.Release[:], name.Version[:], name.Machine[:]} {
		words = append(words, unix.ByteSliceToString(field))
	}
	return strings.Join(words, " ")
}

func interfaces() (all []map[string]string) {
	links, _ := net.Interfaces()
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			all = append(all, map[string]string{"name": link.Name, "address": address.String(), "flags": link.Flags.String()})
		}
	}
	return all
}

// disks describes the root file system. A node's statistics have the others.
func disks() map[string]api.DiskUsage {
	var fs unix.Statfs_t
	if unix.Statfs("/", &fs) != nil {
		return nil
	}
	megabytes := func(blocks uint64) int64 { return int64(blocks * uint64(fs.Bsize) >> 20) }
	return map[string]api.DiskUsage{"/": {DiskMB: megabytes(fs.Blocks), UsedMB: megabytes(fs.Blocks - fs.Bfree)}}
}
