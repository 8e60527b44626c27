package gpu

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"drover/drivers"
	"drover/internal/model"
)

// Where an exec task finds the driver. The host's /usr is read-only there, so nothing can be added to it.
const (
	execLibraries = "/nvidia/lib"
	execPrograms  = "/nvidia/bin"
)

// driverLibrary matches the driver's libraries for compute, management and video.
var driverLibrary = regexp.MustCompile(`^lib(cuda|cudadebugger|nvcuvid|nvidia-(ml|cfg|allocator|gpucomp|nvvm\d*|ptxjitcompiler|` +
	`tileiras|opencl|pkcs11.*|encode|opticalflow))\.so[.\d]*$`)

// Grant is what an isolated task needs in order to use its GPUs.
type Grant struct {
	Devices []string
	Mounts  []drivers.Mount
	// These folders, if set, belong on its LD_LIBRARY_PATH and PATH.
	LibraryPath, ProgramPath string
}

// Grant returns what a task of the named driver needs for the given GPUs, and for no others.
func (m *Monitor) Grant(ids []string, driver string) (Grant, error) {
	places, err := m.locate(ids)
	if err != nil {
		return Grant{}, err
	}
	grant := Grant{LibraryPath: execLibraries, ProgramPath: execPrograms}
	libraryDirs, programDir := []string{execLibraries}, execPrograms
	if driver == model.DockerDriver {
		// A variable would replace the image's own. The loader of any distribution searches one of these.
		grant, libraryDirs, programDir = Grant{}, []string{"/usr/lib", "/usr/lib64"}, "/usr/bin"
	}
	if grant.Devices, err = m.host.deviceFiles(places); err != nil {
		return Grant{}, err
	}
	grant.Mounts, err = m.host.driverFiles(libraryDirs, programDir)
	for _, file := range grant.Devices {
		// CUDA looks only in /dev.
		if usual := filepath.Join("/dev", strings.TrimPrefix(file, m.host.deviceDir)); usual != file {
			grant.Mounts = append(grant.Mounts, drivers.Mount{Source: file, Destination: usual})
		}
	}
	return grant, err
}

// place is where the kernel has a GPU.
type place struct {
	minor int
	mig   *instance
}

func (m *Monitor) locate(ids []string) (places []place, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range ids {
		o, err := m.find(id)
		if err != nil {
			return nil, err
		}
		places = append(places, place{o.card.Minor, o.MIG})
	}
	return places, nil
}

func (h host) deviceFiles(places []place) ([]string, error) {
	files := []string{filepath.Join(h.deviceDir, "nvidiactl")}
	h.provide("nvidia-uvm", "-u", "-c=0")
	for _, name := range []string{"nvidia-uvm", "nvidia-uvm-tools"} {
		if path := filepath.Join(h.deviceDir, name); exists(path) {
			files = append(files, path)
		}
	}
	for _, p := range places {
		files = append(files, filepath.Join(h.deviceDir, fmt.Sprint("nvidia", p.minor)))
		if p.mig == nil {
			continue
		}
		// The card's file opens no slice without the capabilities of its two instances.
		for _, path := range []string{fmt.Sprintf("gi%d", p.mig.GPU), fmt.Sprintf("gi%d/ci%d", p.mig.GPU, p.mig.Compute)} {
			file, err := h.capability(p.minor, path)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

func (h host) capability(gpu int, instance string) (string, error) {
	const table = "/proc/driver/nvidia-caps/mig-minors"
	name := fmt.Sprintf("gpu%d/%s/access", gpu, instance)
	for line := range strings.Lines(h.read(table)) {
		if minor, found := strings.CutPrefix(line, name+" "); found {
			file := "nvidia-caps/nvidia-cap" + strings.TrimSpace(minor)
			h.provide(file, "-f", fmt.Sprintf("/proc/driver/nvidia/capabilities/gpu%d/mig/%s/access", gpu, instance))
			return filepath.Join(h.deviceDir, file), nil
		}
	}
	return "", fmt.Errorf("%s does not list %s", table, name)
}

// provide has the driver's helper make a missing device file. CUDA would do that on
// first use, but an isolated task may not.
func (h host) provide(file string, args ...string) {
	if h.deviceDir == "/dev" && !exists(filepath.Join(h.deviceDir, file)) {
		_, _ = runTool("nvidia-modprobe", args...) // the task's start, or CUDA, names what is still missing
	}
}

// driverFiles is looked up for each task, since the driver may have been upgraded.
func (h host) driverFiles(libraryDirs []string, programDir string) (mounts []drivers.Mount, err error) {
	from, err := h.libraries()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return nil, err
	}
	show := func(path string, dirs ...string) {
		if source, err := filepath.EvalSymlinks(path); err == nil { // an old driver may have left a dangling link
			for _, dir := range dirs {
				mounts = append(mounts, drivers.Mount{Source: source, Destination: filepath.Join(dir, filepath.Base(path)), ReadOnly: true})
			}
		}
	}
	for _, entry := range entries {
		if driverLibrary.MatchString(entry.Name()) {
			show(filepath.Join(from, entry.Name()), libraryDirs...)
		}
	}
	// A driver that is outside the usual folders has its bin beside its lib.
	for _, name := range []string{filepath.Join(from, "../bin/nvidia-smi"), "nvidia-smi"} {
		if path, err := exec.LookPath(name); err == nil {
			show(path, programDir)
			break
		}
	}
	return mounts, nil
}
