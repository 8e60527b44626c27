package client

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"drover/client/gpu"
	"drover/client/network"
	"drover/internal/model"
)

// describePatience is how long Describe waits for NVML.
const describePatience = time.Minute

// Describe returns what a new node would say of itself. It uses none of a node's
// state, so an agent may be running on the same configuration.
func Describe(config Config) (model.NodeInfo, error) {
	scratch, err := os.MkdirTemp("", "drover-fingerprint-")
	if err != nil {
		return model.NodeInfo{}, err
	}
	defer os.RemoveAll(scratch)
	config.StateDir, config.AllocDir = scratch, nearestFolder(cmp.Or(config.AllocDir, scratch))
	// The driver is there only to be asked how it is.
	config.Docker.Dangling.Enabled, config.Docker.RemoveImages = false, false
	if err := config.complete(); err != nil {
		return model.NodeInfo{}, err
	}
	info, err := config.describe()
	if err != nil {
		return info, err
	}
	c := &Client{config: config, log: config.Logger, drivers: config.newDrivers(), networks: network.New(config.Network, scratch)}
	c.survey()(&info)
	for _, driver := range c.drivers {
		driver.Close()
	}
	gpus := gpu.Start(config.GPU, "", config.Logger)
	defer gpus.Close()
	report := gpu.Report{Problem: "NVML does not answer"}
	if gpus.Await(describePatience) {
		report = gpus.Report(nil)
	}
	if len(report.GPUs) == 0 {
		report.Problem = cmp.Or(report.Problem, gpus.Absence())
	}
	report.Describe(&info)
	info.Meta = config.Meta
	return info, nil
}

// nearestFolder returns path, or else the nearest of its parents that exists.
func nearestFolder(path string) string {
	if _, err := os.Stat(path); err != nil && path != filepath.Dir(path) {
		return nearestFolder(filepath.Dir(path))
	}
	return path
}
