package taskenv

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
)

func TestExpand(t *testing.T) {
	task := &model.Task{
		Name: "web", CPU: 500, MemoryMB: 64,
		Meta: map[string]string{"my-key": "${node.datacenter}"},
		Env: map[string]string{
			"PATH": "${PATH}:/extra", "URL": "http://${HOST}", "HOST": "${NOMAD_ADDR_http}", "LOOP": "${LOOP}x", "odd name": "v",
		},
	}
	ports := []model.Port{{Label: "http"}, {Label: "a-b", To: 80}, {Label: "own", Task: "web"}, {Label: "db", Task: "store"}}
	env := Build(Placement{
		Node: model.NodeFacts{Region: "eu", Pool: "gpu", NodeInfo: &model.NodeInfo{
			Datacenter: "dc2", Address: "::1", Attributes: map[string]string{"os.name": "debian"}, Meta: map[string]string{"rack": "${PATH}"},
		}},
		Inherited: map[string]string{"PATH": "/bin"},
		ID:        model.ID{0xab}, Namespace: "eng/ml", Index: 2, Ports: []uint16{1, 2, 3, 4}, Dir: "/d",
		Job: &model.Job{JobKey: model.JobKey{ID: "id"}, Name: "name", Groups: []*model.Group{{Name: "g", Ports: ports}}},
	}, task, nil)

	for text, want := range map[string]string{
		"${NOMAD_ALLOC_DIR} ${NOMAD_TASK_DIR} ${NOMAD_SECRETS_DIR}":                 "/d/alloc /d/web/local /d/web/secrets",
		"${NOMAD_ALLOC_NAME} ${NOMAD_ALLOC_INDEX} ${NOMAD_SHORT_ALLOC_ID}":          "id.g[2] 2 ab000000",
		"${NOMAD_JOB_ID} ${NOMAD_JOB_NAME} ${NOMAD_GROUP_NAME} ${NOMAD_TASK_NAME}":  "id name g web",
		"${NOMAD_NAMESPACE} ${NOMAD_DC} ${NOMAD_REGION}":                            "eng/ml dc2 eu",
		"${NOMAD_CPU_LIMIT} ${NOMAD_MEMORY_LIMIT}":                                  "500 64",
		"${NOMAD_IP_http} ${NOMAD_PORT_http} ${NOMAD_HOST_ADDR_http}":               "::1 1 [::1]:1",
		"${NOMAD_PORT_a_b} ${NOMAD_PORT_a-b} ${NOMAD_HOST_PORT_a_b}":                "80 80 2",
		"${NOMAD_PORT_own} ${NOMAD_PORT_store_db} ${NOMAD_PORT_db}":                 "3 4 ${NOMAD_PORT_db}",
		"${NOMAD_META_my_key} ${NOMAD_META_MY_KEY}":                                 "dc2 dc2",
		"${PATH} ${URL} ${LOOP} ${odd_name}":                                        "/bin:/extra http://[::1]:1 ${LOOP}x v",
		"${node.pool} ${attr.os.name} ${meta.rack}":                                 "gpu debian ${PATH}",
		"${UNKNOWN} ${attr.none} $PATH ${PATH:-x} ${odd-name} ${X:-${NOMAD_DC}} ${": "${UNKNOWN} ${attr.none} $PATH ${PATH:-x} ${odd-name} ${X:-dc2} ${",
	} {
		if got := env.Expand(text); got != want {
			t.Errorf("%s is\n%s, want\n%s", text, got, want)
		}
	}
}

func TestIsolatedOnABridge(t *testing.T) {
	side, task := &model.Task{Name: "side", Cores: 1}, &model.Task{Name: "web", Cores: 3, MemoryMaxMB: 512, Env: map[string]string{"A": "own", "B": "${A}"}}
	group := &model.Group{Tasks: []*model.Task{side, task}, Ports: []model.Port{{Label: "http", To: 80, HostNetwork: "${meta.net}"}}}
	env := Build(Placement{
		Node: model.NodeFacts{NodeInfo: &model.NodeInfo{
			Address: "127.0.0.1", HostNetworks: map[string]string{"private": "127.0.0.2"}, Meta: map[string]string{"net": "private"},
		}},
		ID: model.ID{1}, Inherited: map[string]string{"HOME": "/root"}, Isolated: true, Address: "172.26.64.2", Ports: []uint16{20000},
		Hardware: &model.Hardware{Cores: []uint16{0, 2, 3, 7}, CPU: 4000},
		Job:      &model.Job{Groups: []*model.Group{group}, Launch: &model.Launch{Parent: "report"}},
	}, task, map[string]string{"A": "rendered"})

	for text, want := range map[string]string{
		"${NOMAD_ALLOC_DIR} ${NOMAD_TASK_DIR} ${NOMAD_UNIX_ADDR}":         "/alloc /local unix:///secrets/api.sock",
		"${NOMAD_ADDR_http} ${NOMAD_ALLOC_ADDR_http} ${NOMAD_PORT_http}":  "127.0.0.2:20000 172.26.64.2:80 80",
		"${NOMAD_CPU_CORES} ${NOMAD_CPU_LIMIT} ${NOMAD_MEMORY_MAX_LIMIT}": "2-3,7 3000 512",
		"${NOMAD_JOB_PARENT_ID} ${HOME} ${A} ${B}":                        "report ${HOME} rendered rendered",
	} {
		if got := env.Expand(text); got != want {
			t.Errorf("%s is\n%s, want\n%s", text, got, want)
		}
	}
}

func TestInherited(t *testing.T) {
	environ := []string{"LANG=C", "A=b=c", "DROVER_JOIN_TOKEN=s", "NOMAD_ADDR=s", "VAULT_TOKEN=s", "AWS_SECRET_ACCESS_KEY=s"}
	if diff := cmp.Diff(map[string]string{"LANG": "C", "A": "b=c"}, Inherited(environ, nil)); diff != "" {
		t.Error("by default:", diff)
	}
	if diff := cmp.Diff(map[string]string{"LANG": "C", "VAULT_TOKEN": "s"}, Inherited(environ, []string{"A*"})); diff != "" {
		t.Error("with a denylist:", diff)
	}
}
