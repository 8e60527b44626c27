package client

import (
	"context"
	"path/filepath"
	"time"

	"drover/client/gpu"
	"drover/internal/model"
)

// gpuPatience is how long a node holds back from joining so that it can name its GPUs at once.
const gpuPatience = 2 * time.Second

func (c *Client) startGPUs() {
	c.gpus = gpu.Start(c.config.GPU, filepath.Join(c.config.StateDir, "gpus.json"), c.log)
	c.gpus.Await(gpuPatience)
}

// heldGPUs returns those of the allocations that have not finished.
func (s *allocs) heldGPUs() (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, alloc := range s.live {
		if view := alloc.View(); view.Claim.Hardware != nil && !view.Status.Terminal() {
			ids = append(ids, view.Claim.Hardware.GPUs...)
		}
	}
	return ids
}

// reviseGPUs tells the servers of any change in the GPUs.
func (c *Client) reviseGPUs() {
	var held []string
	if len(c.self.facts().GPUs) > 0 {
		held = c.allocs.heldGPUs()
	}
	c.self.revise(func(info *model.NodeInfo) {
		before := *info
		c.gpus.Report(held).Describe(info)
		for _, news := range model.GPUNews(&before, info) {
			c.log.Warn(news)
		}
	}, c.session.SetInfo)
}

func (c *Client) followGPUs(ctx context.Context) {
	for ticks := time.Tick(surveyInterval); ; c.reviseGPUs() {
		select {
		case <-c.gpus.Changed():
		case <-ticks: // a hung NVML signals nothing
		case <-ctx.Done():
			return
		}
	}
}
