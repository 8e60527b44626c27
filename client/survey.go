package client

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"drover/internal/model"
)

const surveyInterval = 30 * time.Second

// describer is a driver that has more to say, under "driver.", as of its last Fingerprint.
type describer interface{ Attributes() map[string]string }

// survey looks at what may come and go while the node runs, and returns the edit that records it.
func (c *Client) survey() func(*model.NodeInfo) {
	conditions, attributes := map[string]model.Driver{}, map[string]string{}
	for name, driver := range c.drivers {
		if conditions[name] = driver.Fingerprint(); !conditions[name].Healthy {
			continue
		}
		attributes["driver."+name] = "1"
		if more, ok := driver.(describer); ok {
			maps.Copy(attributes, more.Attributes())
		}
	}
	modes, whyNot := c.networks.Modes()
	for mode, reason := range whyNot {
		if c.self == nil || slices.Contains(c.self.facts().NetworkModes, mode) {
			c.log.Debug("the node does not offer a network mode", "mode", mode, "reason", reason)
		}
	}
	return func(info *model.NodeInfo) {
		for name, value := range info.Attributes {
			if !strings.HasPrefix(name, "driver.") {
				attributes[name] = value
			}
		}
		info.Drivers, info.Attributes, info.NetworkModes = conditions, attributes, modes
	}
}

func (c *Client) keepSurveying(ctx context.Context) {
	for ticks := time.Tick(surveyInterval); ; {
		select {
		case <-ticks:
			c.self.revise(c.survey(), c.session.SetInfo)
		case <-ctx.Done():
			return
		}
	}
}
