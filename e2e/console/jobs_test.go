package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// shell is a job that runs a script, with more lines in its group.
func shell(name, script, group string) string {
	return fmt.Sprintf(`job %q {
  group "main" {
    %s
    task "sh" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      resources {
        cpu    = 100
        memory = 32
      }
    }
  }
}
`, name, group, script)
}

func sleeper(name string, count int) string {
	return shell(name, "exec sleep 600", fmt.Sprint("count = ", count))
}

func TestAJobsLife(t *testing.T) {
	c := startCluster(t, "")
	b := c.browse()
	file := `variable "nap" {}` + "\n" + shell("web", "exec sleep ${var.nap}", `count = 2
    update {
      canary           = 1
      max_parallel     = 3
      min_healthy_time = "1ms"
    }`)

	b.open("/ui/jobs")
	b.click("Run a job")
	b.fill("source", file)
	b.click("Plan")
	b.await("name the unset variable", `document.querySelector("#refusal").textContent.includes("nap")`)
	b.look("run")
	b.fill("variables", "nap = 600")
	b.click("Plan")
	b.see("It makes a new job", "Everything can be placed.")
	b.click("Run")
	b.see("Job web is submitted.", "2 running")
	b.await("finish the rollout", `!document.querySelector("[id^=rollout]")`)

	b.fill("count", "3")
	b.click("Scale")
	b.see("3 running")
	b.await("finish the rollout", `!document.querySelector("[id^=rollout]")`)

	b.click("Edit")
	b.see("The job was scaled after this file was run.")
	b.fill("variables", "nap = 700")
	b.click("Plan")
	b.see("sleep 600", "sleep 700")
	b.look("plan")
	c.cli("job", "scale", "web", "main", "2")
	b.click("Run")
	b.see("Someone changed the job after this plan")
	b.click("Edit")
	b.click("Plan")
	b.click("Run")
	b.see("1 of 2 healthy", "canary")
	b.look("job")
	b.confirm("Promote")
	b.see("The canaries are promoted.")

	b.click("Deployments")
	b.see("web, version 3 ", "successful")
	b.look("job-deployments")
	b.click("web, version 3")
	b.see("Rollout of version 3", "Promoted", "2 of 2 healthy")
	b.look("deployment")

	b.open("/ui/job/web/definition")
	b.see("nap = 700", `variable "nap"`)
	b.notSee("was scaled")
	b.click("Versions")
	b.see("Version 0")
	b.look("job-versions")
	b.confirm("Revert")
	b.see("Rollout of version 4")
	b.confirm("Fail")
	b.see("The deployment is marked as failed.")

	b.click("Stop")
	b.look("confirm")
	b.click("Cancel")
	b.confirm("Stop")
	b.see("Job web is stopping.", "web stopped")
	b.confirm("Purge")
	b.see("No jobs yet")
	b.open("/ui/job/web")
	b.see(`There is no job "web" in namespace "default".`)
	b.look("not-found")
}

func TestWaitingEvictionAndPaging(t *testing.T) {
	c := startCluster(t, "")
	c.cli("node", "pool", "apply", c.file("pool.hcl", `node_pool "small" {}`))
	c.simulate("small", 1, "-cpu", "6000")
	c.cli("operator", "scheduler", "set-config", "-preempt-service-scheduler=true")
	inPool := func(name string, count, priority int) string {
		return strings.Replace(sleeper(name, count), "{", fmt.Sprintf("{\n  node_pool = \"small\"\n  priority = %d", priority), 1)
	}
	c.run("default", inPool("filler", 62, 20))
	c.run("default", sleeper("idle", 0))
	b := c.browse()

	b.open("/ui/job/filler")
	b.see("60 running, 2 waiting", "Why it waits", "lacks 2 allocations", "is short of 100 MHz of CPU")
	b.click("Next →")
	b.await("show the last 10", `document.querySelectorAll("a[href^='/ui/allocation/']").length == 10`)
	b.look("job-waiting")
	b.click("← Previous")
	b.await("show the first 50", `document.querySelectorAll("a[href^='/ui/allocation/']").length == 50`)

	b.open("/ui/jobs")
	b.see("idle")
	b.look("jobs")
	b.eval(`document.querySelector("[name=status]").focus(), ""`)
	b.press(kb.ArrowDown)
	b.await("keep the focus in the menu", `location.search.includes("status=running") && document.activeElement.name == "status"`)
	b.press(kb.ArrowDown)
	b.await("keep only what waits", `document.querySelector("tbody").rows.length == 1`)
	b.click("Deployments")
	b.see("filler, version 0")
	b.look("deployments")
	b.click("Allocations")
	b.see("filler.main[")
	b.look("allocations")
	b.fill("status", "lost")
	b.see("Nothing matches")

	b.open("/ui/run")
	b.fill("source", inPool("urgent", 2, 90))
	b.click("Plan")
	b.see("It would evict 2 allocations", "filler.main[")
	b.look("plan-victims")
	b.confirm("Run")
	b.see("2 running")
}

func TestLogsFilesAndNamesStayText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><b id=injected>`
	c := startCluster(t, "")
	name := `a/b?c#d%e&"'<u>`
	c.run("default", shell(name, fmt.Sprintf(`echo '%[1]s'; echo oops >&2; echo '%[1]s' > 'local/<u>.html'
		until [ -e %[2]s/go-on ]; do sleep 0.1; done; printf '\033[31mlater\033[0m é\n'; exec sleep 600`, markup, c.dir), ""))
	b := c.browse()
	inert := func() {
		t.Helper()
		b.await("keep text as text", `!document.querySelector("#injected, u, main img")`)
	}

	b.open("/ui/jobs")
	b.click(name)
	b.see("1 running")
	inert()
	b.click("Definition")
	b.see("onerror")
	inert()
	b.jump("a/b")
	b.click(`default > ` + name)
	b.click(name + ".main[0]")
	b.see("Task sh running", "Started")
	b.look("allocation")

	b.click("stdout")
	b.see(markup, "Live")
	b.notSee("later")
	c.file("go-on", "")
	b.see("<b id=injected> later é")
	inert()
	b.look("logs")
	b.fill("type", "stderr")
	b.see("oops")

	b.click("Files")
	b.click("sh/")
	b.see("local/")
	b.look("files")
	b.click("local/")
	b.click("<u>.html")
	b.see(markup)
	inert()

	b.confirm("Restart")
	b.see("Restarts 1")
	b.confirm("Stop")
	b.see("Replaced by")
}

func TestAScopedTokenSeesAndIsOfferedOnlyItsOwn(t *testing.T) {
	c := startCluster(t, withACLs)
	for name, job := range map[string]string{"eng/ml": "train", "ops": "payroll"} {
		c.namespace(name, "")
		c.run(name, sleeper(job, 1))
	}
	b := c.browse()
	b.signIn(c.scopedToken("eng", "read"))
	b.see("Scope eng", "train")
	b.notSee("payroll", "ops", "Run a job")
	b.click("train")
	b.see("train.main[0]", "1 running") // the list of jobs has the second too
	b.notSee("Stop", "Scale", "Edit")
	b.click("train.main[0]")
	b.see("Task sh")
	b.notSee("Restart ", "Logs", "Files")
	b.jump("payroll")
	b.see("Nothing matches")
	b.open("/ui/job/payroll?namespace=ops")
	b.see("Not allowed", "read-job")
	b.look("denied")
}
