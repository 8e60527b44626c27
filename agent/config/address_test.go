package config

import (
	"net"
	"testing"
)

func TestAddresses(t *testing.T) {
	const loopbackTemplate = `"{{ GetAllInterfaces | include \"network\" \"127.0.0.0/8\" | attr \"address\" }}"`
	for text, want := range map[string]Endpoint{
		`bind_addr = "0.0.0.0"`:                             {"0.0.0.0:4647", "10.0.0.5:4647"},
		`bind_addr = "[::]", advertise { rpc = "fd00::1" }`: {"[::]:4647", "[fd00::1]:4647"},
		`bind_addr = "known.test"`:                          {"192.0.2.7:4647", "192.0.2.7:4647"},
		`bind_addr = ` + loopbackTemplate:                   {"127.0.0.1:4647", "127.0.0.1:4647"},
		`addresses { rpc = "10.1.1.1" }, ports { rpc = 9 }`: {"10.1.1.1:9", "10.1.1.1:9"},
		`advertise { rpc = "10.1.1.1:8" }`:                  {"127.0.0.1:4647", "10.1.1.1:8"},
		`ports { http = 0, rpc = 0, serf = 0 }`:             {"127.0.0.1:0", "127.0.0.1:0"},
	} {
		cfg, _ := mustLoad(t, aServer+text, Flags{})
		equal(t, text, cfg.RPC, want)
	}
}

func TestAddressesFailOnlyAtStart(t *testing.T) {
	for text, want := range map[string]string{
		`bind_addr = "IP_ADDRESS"`:                     `bind_addr: "IP_ADDRESS" is neither an IP address nor a name that resolves`,
		`bind_addr = "0.0.0.0"`:                        "no private address to give other agents: set advertise.rpc",
		`bind_addr = "10.0.0.1:80"`:                    "bind_addr takes no port",
		`bind_addr = "10.0.0.1 10.0.0.2"`:              "choose one",
		`bind_addr = "{{ GetInterfaceIP \"none0\" }}"`: "matches nothing on this host",
		`advertise { serf = "0.0.0.0" }`:               "advertise.serf is 0.0.0.0",
	} {
		if _, err := Validate(paths(t, aServer+text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		_, _, err := load(paths(t, aServer+text), Flags{}, fakeHost(""))
		wantError(t, text, err, want)
	}
}

func TestClientNeedsNoPrivateAddress(t *testing.T) {
	cfg, _, err := load(paths(t, aClient), Flags{Bind: "0.0.0.0"}, fakeHost(""))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "endpoints", []Endpoint{cfg.HTTP, cfg.RPC, cfg.Serf}, []Endpoint{{"0.0.0.0:4646", "127.0.0.1:4646"}, {}, {}})
}

func TestAdvertisedTakesThePickedPort(t *testing.T) {
	bound := &net.TCPAddr{IP: net.IPv6zero, Port: 5000}
	equal(t, "picked", Endpoint{Advertise: "[fd00::1]:0"}.Advertised(bound), "[fd00::1]:5000")
	equal(t, "named", Endpoint{Advertise: "10.0.0.1:80"}.Advertised(bound), "10.0.0.1:80")
}
