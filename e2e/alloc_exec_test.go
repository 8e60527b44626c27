package e2e

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/hashicorp/nomad/api"
)

const withAction = `action "greet" {
  command = "/bin/sh"
  args    = ["-c", "echo hello from $NOMAD_TASK_NAME; exit 3"]
}`

// piped runs a CLI with text as its input.
func (a *agent) piped(text string, argv ...string) *running {
	cmd := a.command(argv...)
	cmd.Stdin = strings.NewReader(text)
	return spawn(a.t, strings.Join(argv, " "), cmd)
}

func TestExecThroughEveryAgent(t *testing.T) {
	t.Parallel()
	leader, followers := planCluster(t, 3, steadyRaft).start().awaitLeader()
	admin := leader.as(leader.cli("acl", "bootstrap"))
	client := admin.joinClients("c1")[0]
	lead := admin.handOver("eng", withRawExec)
	lead.run(job{name: "web", inJob: `namespace = "eng"`, inTask: withAction})
	alloc := lead.soleAlloc("eng", "web").ID

	clis := []string{binary}
	if nomad := os.Getenv("NOMAD_CLI"); nomad != "" {
		clis = append(clis, nomad)
	}
	for _, through := range []agent{*leader, *followers[0], *client} {
		through.token = lead.token
		for _, cli := range clis {
			out := through.piped("payload\n", cli, "alloc", "exec", "-namespace", "eng", alloc, "/bin/sh", "-c", "tr a-z A-Z; echo $NOMAD_ALLOC_ID >&2; exit 7")
			shows(t, out.exitsWith(7), `^PAYLOAD$`, alloc)
		}
		shows(t, through.exits(3, "action", "-namespace", "eng", "-job", "web", "greet"), `^hello from t$`)
	}
	large := strings.Repeat("0123456789abcde\n", 1<<16)
	if got := lead.piped(large, binary, "exec", alloc, "cat").exitsWith(0); got != large {
		t.Errorf("%d bytes came back as %d", len(large), len(got))
	}
	shows(t, lead.piped(large, binary, "exec", alloc, "head", "-n1").exitsWith(0), `\A0123456789abcde\n\z`)
	shows(t, lead.exits(1, "exec", alloc, "/none"), `/none`)

	through := *client
	through.token = lead.token
	session := through.background("exec", alloc, "/bin/sh", "-c", "echo begun; exec sleep 600")
	session.awaitOutput("begun")
	admin.cli("acl", "token", "delete", get[api.ACLToken](lead, "/v1/acl/token/self").AccessorID)
	shows(t, session.exitsWith(1), `Permission denied`)
}

func TestExecWithATerminal(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	a.run(job{name: "web"})
	screen, device, err := pty.Open()
	check(t, err)
	defer screen.Close()
	defer device.Close()
	check(t, pty.Setsize(screen, &pty.Winsize{Rows: 30, Cols: 100}))
	cmd := a.command(binary, "alloc", "exec", "-job", "web", "/bin/sh", "-c", `
		for size in "30 100" "40 120"; do until [ "$(stty size)" = "$size" ]; do sleep 0.05; done; echo "now $size"; done
		read -r line; echo "read $line."; exec sleep 600`)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = device, device, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	session := spawn(t, "alloc exec", cmd)
	go io.Copy(session, screen) //nolint:errcheck // it ends with the test

	session.awaitOutput("now 30 100")
	check(t, pty.Setsize(screen, &pty.Winsize{Rows: 40, Cols: 120}))
	session.awaitOutput("now 40 120")
	_, err = screen.WriteString("~~a~.\r")
	check(t, err)
	session.awaitOutput("read ~a~..")
	_, err = screen.WriteString("~.")
	check(t, err)
	shows(t, session.exitsWith(1), "the session was closed")
}

func TestANodeMayRefuseExec(t *testing.T) {
	t.Parallel()
	a := startSolo(t, `client { disable_remote_exec = true }`)
	a.run(job{name: "web"})
	shows(t, a.exits(1, "exec", "-job", "web", "true"), "disable_remote_exec")
}
