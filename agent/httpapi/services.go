package httpapi

import "drover/acl"

func serviceRoutes() []route {
	return []route{
		read("GET /v1/allocation/{id}/checks", acl.ReadJob, theAlloc, noChecks),
		read("GET /v1/allocation/{id}/services", acl.ReadJob, theAlloc, emptyList),
		read("GET /v1/client/allocation/{id}/checks", acl.ReadJob, theAlloc, noChecks),
	}
}
