package compile

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

const maxOOMScoreAdj = 1000

// commandKeys returns the keys of a config block that must name a command, and takes out of it those that say nothing.
func (at place) commandKeys(t *api.Task) []string {
	maps.DeleteFunc(t.Config, func(_ string, value any) bool {
		v := reflect.ValueOf(value)
		return value == nil || value == "" || v.Kind() == reflect.Slice && v.Len() == 0
	})
	if t.Config["command"] == nil {
		at.refusef("config command is missing")
	}
	return slices.Sorted(maps.Keys(t.Config))
}

// rawExec compiles a raw_exec task's config block.
func (at place) rawExec(t *api.Task) *model.RawExec {
	out := &model.RawExec{}
	for _, key := range at.commandKeys(t) {
		switch value := t.Config[key]; key {
		case "command":
			out.Command = at.text(key, value)
		case "args":
			out.Args = at.texts(key, value)
		case "denied_envvars":
			out.DeniedEnvvars = at.texts(key, value)
		case "work_dir":
			out.WorkDir = at.workDir(value)
		case "oom_score_adj":
			text, _ := scalar(value)
			score, err := strconv.Atoi(text)
			if err != nil || score < 0 || score > maxOOMScoreAdj {
				at.refusef("config oom_score_adj must be a whole number between 0 and %d", maxOOMScoreAdj)
			}
			out.OOMScoreAdj = score
		case "cgroup_v1_override", "cgroup_v2_override":
			at.refusef("config %s is not supported: have the command enter the cgroup itself", key)
		default:
			at.refusef("config %.64q is unknown to raw_exec, which takes command, args, work_dir, denied_envvars and oom_score_adj", key)
		}
	}
	return out
}

func (at place) workDir(value any) string {
	dir := at.text("work_dir", value)
	if !path.IsAbs(dir) && !strings.HasPrefix(dir, "${") {
		at.refusef("config work_dir must be an absolute path, not %.64q", dir)
	}
	return dir
}

func (at place) text(key string, value any) string {
	text, ok := scalar(value)
	if !ok {
		at.refusef("config %s holds something that is not a string", key)
	} else if strings.ContainsRune(text, 0) {
		at.refusef("config %s cannot hold a NUL", key)
	}
	return text
}

func (at place) texts(key string, value any) []string {
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		at.refusef("config %s must be a list of strings", key)
		return nil
	}
	out := make([]string, list.Len())
	for i := range out {
		out[i] = at.text(key, list.Index(i).Interface())
	}
	return out
}

// scalar reads a number or a boolean as text too, as HCL does.
func scalar(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case bool, int, int64, json.Number:
		return fmt.Sprint(v), true
	}
	return "", false
}
