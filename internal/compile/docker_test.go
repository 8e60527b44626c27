package compile

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// compileDocker compiles a config block that has an image, and the given keys in JSON.
func compileDocker(t *testing.T, keys string) (config *model.Docker, problems string) {
	t.Helper()
	task := &api.Task{}
	if err := json.Unmarshal([]byte(`{"image": "app:1", `+keys+`}`), &task.Config); err != nil {
		t.Fatal(err)
	}
	at := place{compiler: &compiler{}}
	config = at.docker(task)
	return config, strings.Join(at.problems.list(), "\n")
}

func TestDockerConfigIsLooselyTyped(t *testing.T) {
	got, problems := compileDocker(t, `"args": ["-p", 80], "init": "true", "image_pull_timeout": "10m", "hostname": null,
		"labels": [{"a": 1}, {"b": true}], "port_map": [{"http": "80"}, {"https": 443}], "auth": {"username": "u"},
		"cap_add": ["CAP_NET_ADMIN"], "logging": [{"type": "local", "config": [{"max-file": 2}]}], "volumes": ["local/a:/a:ro,z"],
		"mounts": [{"type": "tmpfs", "target": "/t", "tmpfs_options": {"size": 9}}]`)
	want := &model.Docker{
		Image: "app:1", Args: []string{"-p", "80"}, Init: true, PullTimeout: 10 * time.Minute,
		Labels: map[string]string{"a": "1", "b": "true"}, PortMap: map[string]uint16{"http": 80, "https": 443}, Auth: &model.DockerAuth{Username: "u"},
		CapAdd: []string{"net_admin"}, LogDriver: "local", LogOptions: map[string]string{"max-file": "2"},
		Mounts: []model.DockerMount{
			{Type: model.DockerBind, Source: "local/a", Target: "/a", ReadOnly: true, Create: true, Relabel: "z"},
			{Type: model.DockerTmpfs, Target: "/t", SizeBytes: 9},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" || problems != "" {
		t.Error(problems, diff)
	}
}

func TestDockerConfigMistakes(t *testing.T) {
	for keys, want := range map[string]string{
		`"image": ""`:                             "config image is missing",
		`"depends_on": ["db"]`:                    `config "depends_on" is unknown`,
		`"mount": [{"target": "/a", "ro": true}]`: `config mount "ro" is unknown`,
		`"cpuset_cpus": "0"`:                      "use resources cores",
		`"volumes": ["/a"]`:                       "must be SOURCE:TARGET",
		`"port_map": {"http": 70000}`:             "between 0 and 65535",
		`"labels": "a=b"`:                         "config labels must be a block",
		`"privileged": "yes"`:                     "must be true or false",
	} {
		if _, problems := compileDocker(t, keys); !strings.Contains(problems, want) {
			t.Errorf("%s: got %q, want %q", keys, problems, want)
		}
	}
}

func TestDockerWaysToTheHost(t *testing.T) {
	for keys, reaches := range map[string]bool{
		`"volumes": ["local/${NOMAD_ALLOC_INDEX}:/a", "../alloc/data:/b"], "mount": {"target": "/anonymous"}`: false,
		`"network_mode": "bridge", "cap_add": ["CHOWN"], "security_opt": ["no-new-privileges"]`:               false,

		`"privileged": true`:                           true,
		`"volumes": ["/etc:/a"]`:                       true,
		`"volumes": ["${meta.dir}:/a"]`:                true,
		`"volumes": ["../alloc/../..:/a"]`:             true,
		`"volumes": ["../allocation:/a"]`:              true,
		`"volumes": ["local:/a:rshared"]`:              true,
		`"mount": {"source": "named", "target": "/a"}`: true,
		`"network_mode": "host"`:                       true,
		`"network_mode": "${meta.mode}"`:               true,
		`"cap_add": ["net_raw"]`:                       true,
		`"runtime": "nvidia"`:                          true,
		`"load": "image.tar"`:                          true,
		`"ulimit": {"rtprio": "99"}`:                   true,
		`"logging": {"type": "syslog"}`:                true,

		`"mount": {"target": "/a", "volume_options": {"driver_config": {"options": {"device": "/"}}}}`: true,
	} {
		if config, problems := compileDocker(t, keys); problems != "" || (config.HostAccess() != "") != reaches {
			t.Errorf("%s: reaches the host by %q; %s", keys, config.HostAccess(), problems)
		}
	}
}
