package network

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
)

func TestFormat1IsRead(t *testing.T) {
	got, err := New(Config{}, "testdata/v1").readAttachment(model.ID{1})
	if diff := cmp.Diff(attachment{
		Version: 1, Plugins: []byte(`{"name":"lab"}`), Path: "/data/namespace", Args: [][2]string{{"K", "v"}},
		Ports: []portMapping{{HostIP: "127.0.0.1", HostPort: 20000, ContainerPort: 80, Protocol: "tcp"}}, Done: true, Address: "192.0.2.2",
		DNS: &model.DNS{Servers: []string{"192.0.2.1"}, Searches: []string{"example.com"}, Options: []string{"ndots:2"}},
	}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
