package exec

import "drover/drivers"

// Config is the operator's settings for the driver. Its zero value is the strictest.
type Config struct {
	Disabled bool
	// ChrootEnv maps the host's files and folders to where tasks see them,
	// read-only. Those that the host lacks are left out. Nil: the usual ones.
	ChrootEnv map[string]string
	// Hidden is the agent's own files and folders, which no task sees even below something that it is shown.
	Hidden []string

	// The modes of tasks that name none: model.ExecModeHost, or else private.
	DefaultPIDMode, DefaultIPCMode string
	// AllowHostModes lets a task ask for the host's PID or IPC namespace where that is not the default.
	AllowHostModes bool
	// AllowCaps is the capabilities that a task may add, in either case and with or without cap_, or "all".
	AllowCaps []string
	// AllowRoot lets a task run with user or group ID 0.
	AllowRoot bool
	// No task may run as one of these users, or with one of these groups.
	DeniedHostUIDs, DeniedHostGIDs []drivers.IDRange
	// PIDsLimit bounds each task's processes and threads. 0: 16,384.
	PIDsLimit int64
}
