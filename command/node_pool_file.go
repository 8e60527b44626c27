package command

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

// poolFile holds node_pool blocks, or at its top, one pool in the API's JSON.
type poolFile struct {
	Blocks []poolBlock `hcl:"node_pool"`
	poolJSON
}

type poolPreemption struct {
	System   *bool `hcl:"system"`
	Sysbatch *bool `hcl:"sysbatch"`
	Batch    *bool `hcl:"batch"`
	Service  *bool `hcl:"service"`
}

// poolBlock is a pool as people write it.
type poolBlock struct {
	Name string `hcl:",label"`
	description
	Scheduler *struct {
		api.NodePoolSchedulerConfiguration
		Preemption *poolPreemption `hcl:"preemption"`
	} `hcl:"scheduler_config"`
	Price *struct {
		CoreHour  float64 `hcl:"core_hour"`
		GiBHour   float64 `hcl:"gib_hour"`
		GPUHour   float64 `hcl:"gpu_hour"`
		Discounts []struct {
			BelowPriority int      `hcl:"below_priority"`
			Factor        *float64 `hcl:"factor"`
		} `hcl:"discount"`
	} `hcl:"price"`
}

func (f *poolBlock) request() rest.NodePool {
	pool := f.pool(f.Name)
	if s := f.Scheduler; s != nil {
		pool.SchedulerConfiguration, pool.Preemption.Value = &s.NodePoolSchedulerConfiguration, (*rest.Preemption)(s.Preemption)
	}
	if p := f.Price; p != nil {
		pool.Price.Value = &rest.Price{CoreHour: p.CoreHour, GiBHour: p.GiBHour, GPUHour: p.GPUHour}
		for _, d := range p.Discounts {
			pool.Price.Value.Discounts = append(pool.Price.Value.Discounts, rest.Discount(d))
		}
	}
	return pool
}

// poolJSON is a pool as the API spells it.
type poolJSON struct {
	namedDescription
	Scheduler *struct {
		SchedulerAlgorithm            api.SchedulerAlgorithm `hcl:"scheduleralgorithm"`
		MemoryOversubscriptionEnabled *bool                  `hcl:"memoryoversubscriptionenabled"`
	} `hcl:"schedulerconfiguration"`
	Preemption *poolPreemption `hcl:"preemption"`
	Price      *struct {
		CoreHour  float64 `hcl:"corehour"`
		GiBHour   float64 `hcl:"gibhour"`
		GPUHour   float64 `hcl:"gpuhour"`
		Discounts []struct {
			BelowPriority int      `hcl:"belowpriority"`
			Factor        *float64 `hcl:"factor"`
		} `hcl:"discounts"`
	} `hcl:"price"`
}

func (f *poolJSON) request() rest.NodePool {
	pool := f.pool(f.Name)
	pool.SchedulerConfiguration, pool.Preemption.Value = (*api.NodePoolSchedulerConfiguration)(f.Scheduler), (*rest.Preemption)(f.Preemption)
	if p := f.Price; p != nil {
		pool.Price.Value = &rest.Price{CoreHour: p.CoreHour, GiBHour: p.GiBHour, GPUHour: p.GPUHour}
		for _, d := range p.Discounts {
			pool.Price.Value.Discounts = append(pool.Price.Value.Discounts, rest.Discount(d))
		}
	}
	return pool
}

func (f *poolJSON) empty() bool {
	return f.Name == "" && f.Description == "" && f.Meta == nil && f.Scheduler == nil && f.Preemption == nil && f.Price == nil
}

// pool starts a request. A file says everything, so it clears what the file leaves out.
func (d description) pool(name string) rest.NodePool {
	return rest.NodePool{Name: name, Description: d.Description, Meta: d.Meta, Preemption: rest.Set[rest.Preemption](nil), Price: rest.Set[rest.Price](nil)}
}

// poolInFile reads the file that the first argument names.
func (c *call) poolInFile() (pool rest.NodePool, err error) {
	var file poolFile
	switch err := decodeFile(c, &file); {
	case err != nil:
		return pool, err
	case len(file.Blocks) == 1 && file.empty():
		return file.Blocks[0].request(), nil
	case len(file.Blocks) == 0 && file.Name != "":
		return file.request(), nil
	}
	return pool, fmt.Errorf(`%s must hold one node_pool "NAME" block and nothing else`, inputName(c.arg(0)))
}
