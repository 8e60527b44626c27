package state

import (
	"time"

	"drover/internal/model"
)

func everyOperatorCommand(c *cluster) {
	key := model.JobKey{Namespace: model.DefaultNamespace, ID: "evaluated"}
	c.do(&RegisterJob{Job: fullJob(key, "a"), Eval: id(250)},
		&EvaluateNode{Jobs: []JobEval{{key, id(251)}}},
		&SetSchedulerConfig{Config: SchedulerConfig{Paused: true}},
		&DeleteEvals{IDs: []model.ID{id(250)}},
		&SetAutopilot{IfIndex: 1, Config: Autopilot{
			CleanupDeadServers: true, LastContactThreshold: time.Second, MaxTrailingLogs: 100, MinQuorum: 5, ServerStabilizationTime: time.Minute,
		}})
}
