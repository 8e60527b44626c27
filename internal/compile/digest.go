package compile

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// fixed is what an allocation cannot change without a restart. Digests of it are
// stored, so renaming or reordering a field, here or in the model, restarts
// every task at its job's next update.
type fixed struct {
	JobName   string
	Type      model.JobType
	Resources model.Resources
	Ports     []model.Port // in order, since an allocation's ports line up with them
	Tasks     map[string]*fixedTask
	Network   model.Network
	Volumes   []model.Volume
	Gang      bool // its members are told of each other as they start
}

type fixedTask struct {
	Task   model.Task
	Config map[string]any // as written, for any driver but raw_exec
}

func digest(job *model.Job, g *model.Group, source *api.TaskGroup) (string, error) {
	key := fixed{job.Name, job.Type, g.Resources, g.Ports, make(map[string]*fixedTask, len(g.Tasks)), g.Network, g.Volumes, job.Gang}
	for i, t := range g.Tasks {
		task := &fixedTask{Task: *t}
		task.Task.Restart, task.Task.KillSignal, task.Task.KillTimeout = model.Restart{}, "", 0
		task.Task.Logs.MaxFiles, task.Task.Logs.MaxFileMB = 0, 0
		task.Task.ShutdownDelay, task.Task.Actions = 0, nil
		if t.RawExec == nil {
			task.Task.Exec, task.Task.Docker = nil, nil
			task.Config = source.Tasks[i].Config
		}
		key.Tasks[t.Name] = task
	}
	hash := sha256.New()
	if err := json.MarshalWrite(hash, &key, sparse); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)[:12]), nil
}
