package fingerprint

import (
	"testing"

	"drover/internal/model"
)

func TestDetect(t *testing.T) {
	node, err := Detect(Options{AllocDir: t.TempDir(), NetworkInterface: "lo", Total: model.Resources{MemoryMB: 3}})
	if err != nil {
		t.Fatal(err)
	}
	if node.Address != "127.0.0.1" || node.Cores < 1 || node.Total.CPU < 100 || node.Total.DiskMB < 1 || node.Attributes["memory.totalbytes"] != "3145728" {
		t.Errorf("the node is %+v", node)
	}
	for _, name := range []string{"kernel.name", "kernel.version", "cpu.arch", "cpu.frequency", "os.signals", "unique.hostname", "unique.storage.volume"} {
		if node.Attributes[name] == "" {
			t.Errorf("%s is not set", name)
		}
	}
}

func TestDefaultInterface(t *testing.T) {
	const any6 = "00000000000000000000000000000000"
	for _, c := range []struct {
		table      routeTable
		text, want string
	}{
		{ipv4Routes, "", ""},
		{ipv4Routes, `Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT
			docker0 000011AC 00000000 0001 0 0 0 0000FFFF 0 0 0
			wlan0 00000000 0100A8C0 0003 0 0 600 00000000 0 0 0
			eth0 00000000 0101A8C0 0003 0 0 100 00000000 0 0 0`, "eth0"},
		{ipv6Routes, any6 + " 00 " + any6 + " 00 " + any6 + " ffffffff 00000001 00000000 00200200 lo\n" +
			any6 + " 00 " + any6 + " 00 " + any6 + " 00000400 00000001 00000000 00000003 ens3\n", "ens3"},
	} {
		if got := c.table.defaultInterface([]byte(c.text)); got != c.want {
			t.Errorf("the default interface is %q, want %q, in\n%s", got, c.want, c.text)
		}
	}
}
