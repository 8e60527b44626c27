package httpapi

import (
	"strings"

	"drover/internal/refusal"
)

// absent says why Drover lacks the routes of Nomad's whose paths, after /v1/, start or end so.
var absent = []struct{ starts, ends, why string }{
	{starts: "volume", why: noCSI},
	{starts: "plugin", why: noCSI},
	{starts: "sentinel/", why: "limit tenants with a namespace's capabilities and quota"},
	{starts: "quota", why: "a quota is a block in its namespace's file"},
	{starts: "recommendation", why: "nothing recommends a task's resources; /v1/client/allocation/ID/stats shows what it uses"},
	{starts: "operator/license", why: noLicense},
	{starts: "operator/utilization", why: noLicense},
	{starts: "operator/upgrade-check/", why: "Drover does not use Vault"},
	{starts: "acl/identity/", why: "a node joins with a token from /v1/node/join-tokens"},
	{starts: "client/identity/renew", why: "a node renews its certificate by itself, as it sends heartbeats"},
	{starts: "client/allocation/", ends: "/pause", why: "tasks have no schedule block; use a periodic job, or scale the group to 0"},
	{starts: "agent/keyring/", why: "the gossip key is derived from server.encrypt, and has no ring"},
	{starts: "agent/reload", why: "restart the agent to change its configuration; its tasks keep running"},
	{starts: "agent/monitor/export", why: "read the agent's log_file or journal on its host, or follow /v1/agent/monitor"},
	{starts: "agent/schedulers", why: "the leader does all the scheduling: see /v1/operator/scheduler/status, and server.num_schedulers"},
	{starts: "agent/servers", why: "a client learns of the servers from the leader, and starts from client.servers"},
}

const (
	noCSI     = "there are no CSI plugins or dynamic host volumes; declare a host_volume in the client's configuration"
	noLicense = "Drover needs no license and reports to no one"
)

// whyAbsent returns the refusal of a request for one of those routes, or nil.
func whyAbsent(method, path string) error {
	for _, a := range absent {
		if strings.HasPrefix(path, "/v1/"+a.starts) && strings.HasSuffix(path, a.ends) {
			return refusal.NotFound.Errorf("%.20s %.200q is not supported by Drover: %s", method, path, a.why)
		}
	}
	return nil
}

// listNothing answers the lists of volumes and plugins, which Nomad's CLI asks for unprompted.
func listNothing(c *call) ([]nothing, error) {
	c.setQueryMeta(1)
	return []nothing{}, nil
}
