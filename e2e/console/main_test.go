// Package console tests the web console of the real binary in Chromium, and skips without that.
//
// To see every page in light, in dark and at a phone's width:
//
//	go test ./e2e/console -screenshots DIR
package console

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"drover/internal/fuzztest"
)

// patience bounds every wait. It is far above what anything takes, so that a busy machine fails no test.
var patience = fuzztest.Stretched(60 * time.Second)

var (
	screenshots = flag.String("screenshots", "", "write pictures of the pages to this `folder`")

	binary, chromium string
)

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	flag.StringVar(&binary, "binary", "", "test the drover at this `path`, and build none")
	flag.Parse()
	chromium, _ = exec.LookPath("chromium") // without it, each test skips
	if chromium == "" || binary != "" {
		return m.Run(), nil
	}
	scratch, err := os.MkdirTemp("", "drover-console-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	binary = filepath.Join(scratch, "drover")
	if out, err := exec.Command("go", "build", fmt.Sprint("-race=", fuzztest.UnderRace), "-o", binary, "drover").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building drover: %w\n%s", err, out)
	}
	return m.Run(), nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for something that sends no event.
func eventually(holds func() bool) bool {
	for giveUp := time.Now().Add(patience); time.Now().Before(giveUp); time.Sleep(50 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
