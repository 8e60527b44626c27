package fingerprint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover/internal/model"
)

type drive struct {
	path, transport, model string
	gib                    int64
}

// fakeHost has four logical CPUs, spread over its sockets, each of which is a NUMA node.
type fakeHost struct {
	arch, flags string
	sockets     int
	memoryGiB   int64
	drives      []drive
}

func (h fakeHost) describe(t *testing.T) map[string]string {
	root := t.TempDir()
	files := map[string]string{"sys/devices/system/node/node9/cpulist": ""}
	for core := range 4 {
		socket := core * h.sockets / 4
		files["proc/cpuinfo"] += fmt.Sprintf("processor\t: %d\n%s\n\n", core, h.flags)
		files[fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/physical_package_id", core)] = fmt.Sprint(socket)
		files[fmt.Sprintf("sys/devices/system/node/node%d/cpulist", socket)] = fmt.Sprintf("%d-%d", socket*4/h.sockets, core)
	}
	for _, d := range h.drives {
		path := "sys/class/nvme/" + d.path
		files[path+"/size"], files[filepath.Dir(path)+"/transport"], files[filepath.Dir(path)+"/model"] = fmt.Sprint(d.gib<<21), d.transport, d.model
	}
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	node := model.NodeInfo{Cores: 4, Total: model.Resources{MemoryMB: h.memoryGiB << 10}, Attributes: map[string]string{}}
	machine{root, h.arch}.describe(&node)
	return node.Attributes
}

func TestHardware(t *testing.T) {
	const (
		xeon      = "flags\t\t: sse2 avx512f amx_tile avx2"
		neoverseN = "Features\t: fp asimd crc32 atomics asimdrdm lrcpc dcpop"
		neoverseV = neoverseN + " jscvt fcma ilrcpc flagm uscat sve"
	)
	for want, host := range map[string]fakeHost{
		"cpu.class=compute cpu.sockets=1 numa.node.count=1 cpu.features=amx_tile,avx2,avx512f,sse2":  {"amd64", xeon, 1, 11, nil},
		"cpu.class=general cpu.level=arm64-v8.2 storage.nvme.count=0":                                {"arm64", neoverseN, 1, 12, nil},
		"cpu.class=general cpu.level=arm64-v8.4":                                                     {"arm64", neoverseV, 1, 24, nil},
		"cpu.level=arm64-v9.0":                                                                       {"arm64", neoverseV + " flagm2 frint sve2", 1, 8, nil},
		"cpu.class=memory cpu.sockets=2 numa.node.count=2 numa.node0.cores=0-1 numa.node1.cores=2-3": {"amd64", xeon, 2, 25, nil},
		"cpu.class=storage storage.nvme.count=2 storage.nvme.totalbytes=429496729600": {"amd64", xeon, 1, 32, []drive{
			{"nvme0/nvme0n1", "pcie", "Amazon EC2 NVMe Instance Storage", 200},
			{"nvme1/nvme1c1n1", "pcie", "dual port", 200}, {"nvme2/nvme1c2n1", "pcie", "dual port", 200},
		}},
		"cpu.class=general storage.nvme.count=1": {"amd64", xeon, 1, 16, []drive{
			{"nvme0/nvme0n1", "pcie", "Amazon Elastic Block Store", 4000}, {"nvme1/nvme1n1", "tcp", "array", 4000}, {"nvme2/nvme2n1", "pcie", "local", 399},
		}},
	} {
		attributes := host.describe(t)
		for pair := range strings.FieldsSeq(want) {
			if name, value, _ := strings.Cut(pair, "="); attributes[name] != value {
				t.Errorf("want %s in %v", pair, attributes)
			}
		}
	}
}
