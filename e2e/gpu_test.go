package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"

	"drover/drivers/docker/dockertest"
	"drover/internal/model"
)

// gpuHost is an agent whose NVIDIA driver is a stand-in, with three GPUs.
type gpuHost struct {
	*agent
	node   string
	driver string // the folder of its lib, bin and dev
}

// standInGPUs builds the stand-in driver, and returns its folder and the configuration that names it.
func standInGPUs(t testing.TB) (dir, config string) {
	t.Helper()
	cgo, _ := exec.Command("go", "env", "CGO_ENABLED").Output()
	if _, err := exec.LookPath("gcc"); err != nil || os.Geteuid() != 0 || string(cgo) != "1\n" {
		t.Skip("needs root, gcc and cgo")
	}
	dir = tempDir(t)
	for _, name := range []string{"lib", "bin", "dev"} {
		check(t, os.Mkdir(filepath.Join(dir, name), 0o755))
	}
	for _, name := range []string{"nvidiactl", "nvidia-uvm", "nvidia0", "nvidia1", "nvidia2"} {
		path := filepath.Join(dir, "dev", name) // each is /dev/zero, and open to all as the real ones are
		err := unix.Mknod(path, unix.S_IFCHR, int(unix.Mkdev(1, 5)))
		if err != nil || exec.Command("head", "-c1", path).Run() != nil {
			t.Skipf("needs device files in %s", dir)
		}
		check(t, os.Chmod(path, 0o666))
	}
	library := dir + "/lib/libnvidia-ml.so.1"
	smi := writeFile(t, dir, "smi.c", "#include <stdio.h>\nint nvmlInit_v2(void);\nint main(void) { printf(\"smi=%d\\n\", nvmlInit_v2()); }")
	for _, args := range [][]string{
		{"-shared", "-fPIC", "-Wl,-soname,libnvidia-ml.so.1", fmt.Sprintf("-DXID_FILE=%q", dir+"/xid"), "-o", library, "testdata/nvml.c"},
		{"-o", dir + "/bin/nvidia-smi", smi, library},
	} {
		if out, err := exec.Command("gcc", args...).CombinedOutput(); err != nil {
			t.Fatalf("gcc: %v\n%s", err, out)
		}
	}
	return dir, fmt.Sprintf(`plugin "nomad-device-nvidia" { config { library_dir = %q, device_dir = %q } }`+"\n", dir+"/lib", dir+"/dev")
}

func startGPUHost(t *testing.T, more ...string) gpuHost {
	t.Helper()
	dir, config := standInGPUs(t)
	a := startSolo(t, config+strings.Join(more, "")+`telemetry { publish_allocation_metrics = true, publish_node_metrics = true }`)
	h := gpuHost{a, a.awaitNodes(1)[0].ID, dir}
	node := await(a, "/v1/node/"+h.node, func(n api.Node) bool { return n.Attributes["gpu.count"] == "3" })
	if driver := node.Drivers["exec"]; !driver.Healthy {
		t.Skip("the exec driver " + driver.HealthDescription)
	}
	return h
}

// runGPUJob submits a service of one task, and returns its allocation once that runs.
func (h gpuHost) runGPUJob(name, driver string, gpus int, script, inJob string) string {
	h.t.Helper()
	h.submitGPUJob(name, driver, gpus, script, inJob)
	return h.awaitAllocs(name, "running", 1)[0].ID
}

func (h gpuHost) submitGPUJob(name, driver string, gpus int, script, inJob string) {
	h.t.Helper()
	task := otherTask("t", driver, script, `kill_timeout = "30s"`)
	if gpus > 0 {
		task = strings.Replace(task, "resources {", fmt.Sprintf("resources {\ndevice \"nvidia/gpu\" { count = %d }", gpus), 1)
	}
	text := fmt.Sprintf("job %q {\n%s\ngroup \"g\" {\nephemeral_disk { size = 101 }\n%s}\n}", name, inJob, task)
	h.cli("job", "run", "-detach", writeFile(h.t, h.dir, name+".nomad.hcl", text))
}

func (h gpuHost) gpusOf(alloc string) []string {
	return get[api.Allocation](h.agent, "/v1/allocation/"+alloc).AllocatedResources.Tasks["t"].Devices[0].DeviceIDs
}

func (h gpuHost) raise(gpu string, xid int) {
	draft := writeFile(h.t, h.driver, "draft", fmt.Sprint(strings.TrimPrefix(gpu, "GPU-"), " ", xid))
	check(h.t, os.Rename(draft, h.driver+"/xid"))
}

// probe prints the GPUs' files that it can open, in /dev or where the host has them.
func (h gpuHost) probe() string {
	return fmt.Sprintf(`for d in /dev %s/dev; do echo opens: $(for f in $d/nvidia*; do head -c1 $f >/dev/null 2>&1 && basename $f; done); done
		nvidia-smi; env | grep -e GPUS -e CUDA; echo probed; exec sleep 600`, h.driver)
}

func TestTasksAreFencedToTheirOwnGPUs(t *testing.T) {
	t.Parallel()
	h := startGPUHost(t)
	first := h.runGPUJob("first", "exec", 1, h.probe(), "")
	own := h.gpusOf(first)[0]
	opens := "opens: nvidia-uvm nvidia" + own[len("GPU-"):] + ` nvidiactl\n`
	shows(t, h.awaitLog(first, "probed"), `\A`+opens+opens+`smi=0\nDROVER_GPUS=`+own+`\nprobed`)
	shows(t, h.awaitLog(h.runGPUJob("none", "exec", 0, h.probe(), ""), "probed"), `\Aopens:\nopens:\n`)
	shows(t, h.awaitLog(h.runGPUJob("raw-none", "raw_exec", 0, h.probe(), ""), "probed"), `^CUDA_VISIBLE_DEVICES=$`, `nvidia0 nvidia1 nvidia2`)

	// An update in place keeps its GPU, and the next job gets the others.
	if again := h.runGPUJob("first", "exec", 1, h.probe(), "priority = 60"); again != first {
		t.Errorf("the update replaced %s with %s", first, again)
	}
	second := h.runGPUJob("second", "raw_exec", 2, h.probe(), "")
	others := h.gpusOf(second)
	if slices.Contains(others, own) || h.gpusOf(first)[0] != own {
		t.Errorf("the first had %s, and has %s; the second has %s", own, h.gpusOf(first), others)
	}
	shows(t, h.awaitLog(second, "probed"), `^CUDA_VISIBLE_DEVICES=`+strings.Join(others, ",")+`$`)

	usage := own + ` +5\d % +1024 / 81920 MiB +300 / 700 W +43 C$`
	shows(t, h.cli("node", "status", h.node), own+` +Stand-in +0000:f\d:00.0 +`+first[:8]+` +healthy$`, usage)
	stats := h.cli("alloc", "status", "-stats", first)
	if shows(t, stats, usage); strings.Contains(stats, others[0]) {
		t.Errorf("the allocation shows another's GPU:\n%s", stats)
	}
	shows(t, h.cli("operator", "api", "/v1/metrics?format=prometheus"), `^drover_client_gpu_healthy{gpu="GPU-2".* 1$`,
		`^drover_client_task_gpu_power_watts{alloc_id="`+first+`",gpu="`+own+`",.*namespace="default".* 300$`)
	shows(t, h.cli("node", "fingerprint", "-config", h.dir+"/agent.hcl"), `^GPU-1 +Stand-in +81920 MiB`, `^gpu.driver_version += 580.1$`)
}

func TestContainersAreFencedToTheirOwnGPUs(t *testing.T) {
	t.Parallel()
	dockertest.Run(t, func(*client.Client) {
		h := startGPUHost(t, fmt.Sprintf("plugin \"docker\" { config { endpoint = %q } }\n", dockertest.Endpoint))
		image := fmt.Sprintf("config {\nimage = \"%s/site:1\"\nauth {\nusername = %q\npassword = %q\n}",
			dockertest.NewRegistry(t).Host, dockertest.Username, dockertest.Password)
		probe := func(name, device string) (alloc, log string) {
			task := strings.NewReplacer("config {", image, "/bin/sh", "sh", "resources {", "resources {\n"+device).
				Replace(otherTask("t", "docker", h.probe(), `kill_signal = "SIGKILL"`))
			h.cli("job", "run", "-detach", writeFile(t, h.dir, "job.hcl", fmt.Sprintf("job %q {\n%s}", name, task)))
			alloc = h.awaitAllocs(name, "running", 1)[0].ID
			return alloc, h.awaitLog(alloc, "probed")
		}
		one, log := probe("one", `device "gpu" {}`)
		own := h.gpusOf(one)[0]
		shows(t, log, `\Aopens: nvidia-uvm nvidia`+own[len("GPU-"):]+` nvidiactl\n`, `^DROVER_GPUS=`+own+`$`)
		_, log = probe("none", "")
		shows(t, log, `\Aopens:\nopens:\n`)
	})
}

func TestAGPUIsReusedOnlyAfterItsTaskExits(t *testing.T) {
	t.Parallel()
	h, notes := startGPUHost(t), newDiary(t)
	old := h.runGPUJob("train", "raw_exec", 3, notes.script("until [ -e "+h.dir+"/go ]; do sleep 0.05; done"), "")
	awaitSleepers(t, "train", 1, h.agent)
	h.cli("job", "stop", "-detach", "train")
	await(h.agent, "/v1/allocation/"+old, func(a api.Allocation) bool { return a.DesiredStatus == "stop" })
	h.submitGPUJob("next", "raw_exec", 1, notes.script(":"), "")
	await(h.agent, "/v1/allocation/"+h.awaitAllocs("next", "pending", 1)[0].ID, func(a api.Allocation) bool {
		task := a.TaskStates["t"]
		return task != nil && slices.ContainsFunc(task.Events, func(e *api.TaskEvent) bool { return strings.HasPrefix(e.DisplayMessage, "Waiting for") })
	})
	writeFile(t, h.dir, "go", "")
	awaitSleepers(t, "next", 1, h.agent)
	notes.demand(t, "up train", "down train", "up next")
}

func TestAFaultMovesWorkAndOutlivesTheAgent(t *testing.T) {
	t.Parallel()
	h := startGPUHost(t)
	first := h.runGPUJob("train", "exec", 1, "exec sleep 600", "")
	bad := h.gpusOf(first)[0]
	h.raise(bad, 48)
	h.awaitAllocs("train", "complete", 1)
	moved := h.awaitAllocs("train", "running", 1)[0].ID
	if h.gpusOf(moved)[0] == bad {
		t.Errorf("the work is still on %s", bad)
	}

	h.kill()
	h.start().awaitConnected()
	shows(t, h.cli("node", "status", h.node), `^`+bad+` .* withdrawn: XID 48: double-bit ECC error$`, `GPU +GPU `+bad+` withdrawn: XID 48`)
	shows(t, h.exits(1, "node", "gpu", "restore", h.node, "GPU-"), `matches 3 GPUs`)
	shows(t, h.cli("node", "gpu", "restore", h.node[:8], bad), `restored`)
	h.runGPUJob("more", "exec", 2, "exec sleep 600", "")
	shows(t, h.cli("node", "status", h.node), `GPU `+bad+` is back in service`, moved[:8]+` +healthy$`)
}

func TestTorchrunExample(t *testing.T) {
	t.Parallel()
	h := startGPUHost(t)
	example, err := filepath.Abs("../examples/torchrun.hcl")
	check(t, err)
	h.cli("job", "run", "-detach", "-var", "torchrun=/bin/echo", "-var", "gpus=1", "-var", "cpu=100", "-var", "memory=64", example)
	members := h.awaitAllocs("torchrun", "complete", 2)
	slices.SortFunc(members, func(a, b *api.AllocationListStub) int { return strings.Compare(a.Name, b.Name) })
	port := get[api.Allocation](h.agent, "/v1/allocation/"+members[0].ID).AllocatedResources.Shared.Ports[0].Value
	for rank, member := range members {
		shows(t, h.cli("alloc", "logs", member.ID),
			fmt.Sprintf(`^--nnodes=2 --node-rank=%d --master-addr=127.0.0.1 --master-port=%d --nproc-per-node=1 `, rank, port))
	}
}

func TestSimulatedGPUsComeWithCoresOfTheirSocket(t *testing.T) {
	t.Parallel()
	h := gpuHost{agent: startAgent(t, "server", noACL+withServer)}
	h.background("operator", "simulate", "-nodes", "1", "-gpus", "8").awaitOutput("joined")
	sockets := map[uint16]bool{}
	for _, name := range []string{"a", "b"} {
		h.cli("job", "run", "-detach", writeFile(t, h.dir, "job.hcl", fmt.Sprintf(`job %q {
  task "t" {
    driver = "exec"
    config { command = "true" }
    resources {
      cores = 8
      device "gpu" { count = 4 }
    }
  }
}`, name)))
		id := h.awaitAllocs(name, "running", 1)[0].ID
		socket := get[api.Allocation](h.agent, "/v1/allocation/"+id).AllocatedResources.Tasks["t"].Cpu.ReservedCores[7] / 16
		sockets[socket] = true
		for i, gpu := range h.gpusOf(id) {
			shows(t, gpu, fmt.Sprintf("^GPU-%08x-", 4*int(socket)+i))
		}
	}
	if len(sockets) != 2 {
		t.Errorf("the jobs have cores of sockets %v", sockets)
	}
}

func TestFingerprintNeedsNoAgent(t *testing.T) {
	t.Parallel()
	a := newAgent(t, "none")
	config := writeFile(t, a.dir, "agent.hcl", fmt.Sprintf(`data_dir = %q
client { cpu_class = "special" }
plugin "nvidia-gpu" { config { library_dir = %q } }`, a.dataDir(), a.dir))
	var info model.NodeInfo
	check(t, json.Unmarshal([]byte(a.cli("node", "fingerprint", "-json", "-config", config)), &info))
	shows(t, fmt.Sprint(info.Attributes, info.Drivers), `cpu.class:special`, `gpu.problem:(cannot load .*libnvidia-ml|.* without cgo)`, `raw_exec:{false disabled}`)
	if _, err := os.Stat(a.dataDir()); err == nil {
		t.Error("it made the data folder")
	}
	shows(t, a.cli("node", "fingerprint"), `^cpu.level += (x86-64|arm64)-v\d`, `^exec +`)
}

func TestAFullDiskIsCleanedAndThenTakesNoWork(t *testing.T) {
	t.Parallel()
	a := newAgent(t, "solo")
	disk := tempDir(t)
	if unix.Mount("tmpfs", disk, "tmpfs", 0, "size=16m") != nil {
		t.Skip("needs to mount a tmpfs")
	}
	t.Cleanup(func() { check(t, unix.Unmount(disk, unix.MNT_DETACH)) })
	a.configure(noACL + withServer + withClient + fmt.Sprintf(
		`client { alloc_dir = %q, disk_total_mb = 1000, min_free_disk_mb = 8, gc_interval = "100ms", gc_disk_usage_threshold = 100 }`, disk))
	node := "/v1/node/" + a.start().awaitNodes(1)[0].ID
	pressed := func(want bool) func(api.Node) bool {
		return func(n api.Node) bool { return (n.StatusDescription != "") == want }
	}

	// What a finished task has left is cleaned up.
	a.submit(job{name: "messy", kind: "batch", script: "head -c 10000000 /dev/zero > local/mess"})
	messy := a.awaitAllocs("messy", "complete", 1)[0].ID
	await(a, "/v1/client/stats", func(s api.HostStats) bool { return s.AllocDirStats.Used < 1<<20 })
	await(a, node, pressed(false))
	a.exits(1, "alloc", "fs", messy)

	// What is not the node's is not.
	foreign := writeFile(t, disk, "foreign", strings.Repeat("x", 10<<20))
	await(a, node, pressed(true))
	shows(t, a.cli("node", "status", "-self"), `^Status Description += Node takes no new work: free disk space fell below 8 MiB$`, `Storage +Node takes no`)
	a.exits(2, "job", "run", job{name: "later", kind: "batch", script: "true"}.file(a))
	check(t, os.Remove(foreign))
	a.awaitAllocs("later", "complete", 1)
}
