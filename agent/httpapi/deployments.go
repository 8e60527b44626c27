package httpapi

import (
	"drover/acl"
	"drover/internal/state"
)

func deploymentRoutes() []route {
	return []route{
		read("GET /v1/job/{id}/deployment", acl.ReadJob, theJobsRuns, noDeployment),
		read("GET /v1/job/{id}/deployments", acl.ReadJob, theJobsRuns, emptyList),
		read("GET /v1/deployments", acl.ReadJob, table(state.Jobs), emptyList),
	}
}
