package nodeapi

import (
	"cmp"
	"net/http"

	"drover/client/runner"
	"drover/drivers"
	"drover/internal/refusal"
)

func checkResults(w http.ResponseWriter, _ *http.Request, alloc *runner.Alloc) error {
	return respond(w, alloc.Checks(), nil)
}

// snapshot serves an allocation's lasting files to its successor, once it has finished.
func snapshot(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	w.Header().Set("Content-Type", "application/x-tar")
	if alloc.Bequeath(r.Context(), w) != nil {
		panic(http.ErrAbortHandler) // so that a part cannot pass for the whole
	}
	return nil
}

func restart(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	request, err := decode[struct {
		TaskName string
		AllTasks bool
	}](w, r)
	if err != nil {
		return err
	}
	if request.AllTasks && request.TaskName != "" {
		return refusal.Invalid.Errorf("give TaskName or AllTasks, not both")
	}
	return respond(w, struct{}{}, alloc.Restart(request.TaskName, request.AllTasks))
}

func signal(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	request, err := decode[struct{ Task, Signal string }](w, r)
	if err != nil {
		return err
	}
	signal, err := drivers.ParseSignal(cmp.Or(request.Signal, "SIGKILL")) // Nomad's default
	if err != nil {
		return refusal.Invalid.Errorf("%w", err)
	}
	return respond(w, struct{}{}, alloc.Signal(request.Task, signal))
}

func (a *api) collect(w http.ResponseWriter, _ *http.Request, alloc *runner.Alloc) error {
	return respond(w, struct{}{}, a.node.Collect(alloc))
}

func (a *api) restoreGPU(w http.ResponseWriter, r *http.Request) error {
	return respond(w, struct{}{}, a.gpus.Restore(r.PathValue("gpu")))
}

func (a *api) readMeta(w http.ResponseWriter, _ *http.Request) error {
	return respond(w, a.node.Meta(), nil)
}

func (a *api) applyMeta(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[struct{ Meta map[string]*string }](w, r)
	if err != nil {
		return err
	}
	meta, err := a.node.ApplyMeta(request.Meta)
	return respond(w, meta, err)
}
