package taskenv

import (
	"strconv"
	"strings"

	"drover/internal/model"
)

func (e Env) setGPUs(p Placement, task *model.Task) {
	_, ids := p.Hardware.Of(p.Job.Groups[0], task.Name)
	list := strings.Join(ids, ",")
	if len(ids) > 0 {
		e.Vars["DROVER_GPUS"], e.Vars["NVIDIA_VISIBLE_DEVICES"] = list, list
	}
	// An isolated task can open no others, and some programs take only numbers here.
	if !p.Isolated && len(ids)+len(p.Node.GPUs) > 0 {
		e.Vars["CUDA_VISIBLE_DEVICES"] = list
	}
}

func (e Env) setGang(gang *model.Gang) {
	if gang == nil {
		return
	}
	e.Vars["DROVER_GANG_RANK"], e.Vars["DROVER_GANG_SIZE"] = strconv.Itoa(gang.Rank), strconv.Itoa(gang.Size)
	e.Vars["DROVER_GANG_ADDRESS"] = gang.Address
	for label, port := range gang.Ports {
		e.set("DROVER_GANG_PORT_"+label, strconv.Itoa(int(port)))
	}
}
