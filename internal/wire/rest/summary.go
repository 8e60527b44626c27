package rest

import "github.com/hashicorp/nomad/api"

// Total adds up a summary's groups.
func Total(summary *api.JobSummary) (sum api.TaskGroupSummary) {
	for _, group := range summary.Summary {
		sum.Queued += group.Queued
		sum.Starting += group.Starting
		sum.Running += group.Running
		sum.Unknown += group.Unknown
		sum.Complete += group.Complete
		sum.Failed += group.Failed
		sum.Lost += group.Lost
	}
	return sum
}
