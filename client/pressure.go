package client

import (
	"context"
	"fmt"
	"time"

	"github.com/shirou/gopsutil/v3/disk"

	"drover/internal/model"
)

const (
	pressureInterval = 10 * time.Second
	minFreeInodes    = 1000
)

// diskPressure says why the allocations' volume is too full for new work, or returns "".
// A node that is pressed needs a quarter more to recover, so that it does not flap.
func (c *Config) diskPressure(pressed bool) string {
	usage, err := disk.Usage(c.AllocDir)
	if err != nil {
		return "cannot measure the disk: " + err.Error()
	}
	least := uint64(c.MinFreeDiskMB) << 20
	if least == 0 {
		least = min(usage.Total/20, 1<<30)
	}
	short := func(free, least uint64) bool { return free < least || pressed && free < least+least/4 }
	switch {
	case short(usage.Free, least):
		return fmt.Sprintf("free disk space fell below %d MiB", least>>20)
	case short(usage.InodesFree, min(usage.InodesTotal/20, minFreeInodes)): // some file systems count none
		return "the disk is out of inodes"
	}
	return ""
}

// watchDisk deletes the files of finished allocations while the disk is short, and
// if that is not enough asks for no new work.
func (c *Client) watchDisk(ctx context.Context) {
	for ticks := time.Tick(min(c.config.GCInterval, pressureInterval)); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		before := c.self.facts().Pressure
		pressure := c.config.diskPressure(before != "")
		if pressure != "" {
			if err := c.allocs.collectWhile(func(int) bool { return ctx.Err() == nil && c.config.diskPressure(true) != "" }); err != nil {
				c.log.Warn("cannot delete the files of an allocation", "error", err)
			}
			pressure = c.config.diskPressure(before != "")
		}
		if pressure != before {
			c.log.Warn(model.PressureNews(pressure))
			c.self.revise(func(info *model.NodeInfo) { info.Pressure = pressure }, c.session.SetInfo)
		}
	}
}
