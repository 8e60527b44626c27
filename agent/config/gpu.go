package config

import (
	"cmp"
	"time"

	"drover/client/gpu"
)

type nvidiaConfig struct {
	Enabled    *bool         `hcl:"enabled"`
	Ignored    []string      `hcl:"ignored_gpu_ids"`
	Period     time.Duration `hcl:"fingerprint_period"`
	LibraryDir string        `hcl:"library_dir"`
	DeviceDir  string        `hcl:"device_dir"`
}

func (f *file) resolveGPU(r *report) gpu.Config {
	r.require(f.Plugins.Nvidia == nil || f.Plugins.NvidiaGPU == nil, `plugin "nomad-device-nvidia" and plugin "nvidia-gpu" are the same: keep one`)
	plugin := cmp.Or(f.Plugins.Nvidia, f.Plugins.NvidiaGPU).config()
	return gpu.Config{
		Disabled: !*cmp.Or(plugin.Enabled, new(true)), Ignored: plugin.Ignored, Period: plugin.Period,
		LibraryDir: absolute(plugin.LibraryDir, r), DeviceDir: absolute(plugin.DeviceDir, r),
	}
}
