package compile

import (
	"cmp"
	"encoding/hex"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/templang"
)

// inAlloc checks a path that starts from the task's folder, even with a leading slash.
// The node checks again, once it has resolved the references.
func (at place) inAlloc(word, name string) {
	at.name(word, name, maxPathBytes)
	if !filepath.IsLocal("task/" + name) {
		at.refusef("%s %.64q leaves the allocation's folder", word, name)
	}
}

func (at place) template(t *api.Template) model.Template {
	out := model.Template{
		Data: *t.EmbeddedTmpl, Source: *t.SourcePath, Destination: *t.DestPath,
		UID: at.owner("uid", t.Uid), GID: at.owner("gid", t.Gid),
		LeftDelim: cmp.Or(*t.LeftDelim, "{{"), RightDelim: cmp.Or(*t.RightDelim, "}}"),
		Env: *t.Envvars, Once: *t.Once, Strict: *t.ErrMissingKey, Splay: *t.Splay,
		Change: oneOf(at, "template change_mode", *t.ChangeMode,
			model.ChangeNoop, model.ChangeRestart, model.ChangeSignal, model.ChangeScript),
	}
	if (out.Data == "") == (out.Source == "") {
		at.refusef("template takes either data or source")
	}
	at.inAlloc("template destination", out.Destination)
	perms, err := strconv.ParseUint(cmp.Or(*t.Perms, "644"), 8, 9)
	if err != nil {
		at.refusef("template perms must be an octal number up to 777, not %.64q", *t.Perms)
	}
	out.Perms = fs.FileMode(perms)
	atLeast(at, "template splay", out.Splay, 0)
	if *t.VaultGrace != 0 {
		at.warnf("template vault_grace is ignored: jobs do not use Vault")
	}
	if w := t.Wait; w != nil {
		out.WaitMin = *orDefault(w.Min, 0)
		out.WaitMax = *orDefault(w.Max, 4*out.WaitMin)
		if atLeast(at, "template wait min", out.WaitMin, 0) {
			atLeast(at, "template wait max", out.WaitMax, out.WaitMin)
		}
	}
	out.Signal = at.changeSignal("template", out.Change, *t.ChangeSignal)
	if out.Env && out.Change == model.ChangeSignal {
		at.refusef(`a signal cannot change a task's environment: with env = true, use change_mode "restart" or "noop"`)
	}
	out.Script = at.changeScript(out.Change, t.ChangeScript)
	if err := templang.Check(out.Data, out.LeftDelim, out.RightDelim); err != nil {
		at.refusef("template %.64q: %v", out.Destination, err)
	}
	return out
}

func (at place) owner(word string, id *int) *int {
	if id == nil || *id == -1 { // older Nomads write -1 for unset
		return nil
	}
	within(at, "template "+word, *id, 0, 1<<32-2)
	return id
}

func (at place) changeSignal(block string, mode model.ChangeMode, name string) string {
	switch {
	case mode == model.ChangeSignal && name == "":
		at.refusef(`%s change_mode "signal" needs a change_signal`, block)
	case mode == model.ChangeSignal:
		return at.signal(block+" change_signal", name)
	case name != "":
		at.warnf(`%s change_signal is ignored: change_mode is not "signal"`, block)
	}
	return ""
}

func (at place) changeScript(mode model.ChangeMode, s *api.ChangeScript) *model.Script {
	switch {
	case mode == model.ChangeScript && s == nil:
		at.refusef(`template change_mode "script" needs a change_script block`)
	case mode == model.ChangeScript:
		at.command("change_script", *s.Command, s.Args)
		atLeast(at, "change_script timeout", *s.Timeout, 0)
		return &model.Script{Command: *s.Command, Args: s.Args, Timeout: *s.Timeout, FailOnError: *s.FailOnError, OnFirst: *s.RunOnFirstRender}
	case s != nil:
		at.warnf(`template change_script is ignored: change_mode is not "script"`)
	}
	return nil
}

func (at place) artifact(a *api.TaskArtifact) model.Artifact {
	out := model.Artifact{
		Source: *a.GetterSource, Destination: cmp.Or(*a.RelativeDest, "local/"),
		Mode:    oneOf(at, "artifact mode", cmp.Or(*a.GetterMode, "any"), "any", "file", "dir"),
		Options: a.GetterOptions, Headers: a.GetterHeaders, Insecure: *a.GetterInsecure, Chown: a.Chown,
	}
	at.inAlloc("artifact destination", out.Destination)
	if out.Source == "" {
		at.refusef("artifact source is missing")
	} else if !fetchable(out.Source) {
		// The source may hold a password, so it is not repeated.
		at.refusef("this kind of artifact source is not supported: use an http://, https:// or git:: address")
	}
	if sum, set := out.Options["checksum"]; set && !soundChecksum(sum) {
		at.refusef("artifact checksum %.140q must be md5:, sha1:, sha256: or sha512: and the sum in hexadecimal", sum)
	}
	return out
}

// fetchable reports whether an artifact's source is http, https or git, or may be so once the node has resolved it.
func fetchable(source string) bool {
	if forced, address, ok := strings.Cut(source, "::"); ok && plainName().MatchString(forced) {
		return forced == "git" && !onTheNode(address) || (forced == "http" || forced == "https") && fetchable(address)
	}
	if scheme, _, ok := strings.Cut(source, "://"); ok && plainName().MatchString(scheme) {
		return strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")
	}
	return !onTheNode(source)
}

func onTheNode(address string) bool {
	return strings.HasPrefix(address, "/") || strings.HasPrefix(address, ".") || strings.HasPrefix(address, "file:")
}

func soundChecksum(text string) bool {
	kind, sum, _ := strings.Cut(strings.TrimSpace(text), ":")
	if kind == "file" || strings.Contains(text, "${") {
		return true
	}
	raw, err := hex.DecodeString(sum)
	return err == nil && len(raw) > 0 && len(raw) == map[string]int{"md5": 16, "sha1": 20, "sha256": 32, "sha512": 64}[kind]
}

// plainName is what an action or an identity may be called.
var plainName = lazyRegexp(`^[a-zA-Z0-9_-]{1,128}$`)

func (at place) identities(t *api.Task) (out []model.Identity) {
	all := t.Identities
	if t.Identity != nil {
		all = slices.Concat([]*api.WorkloadIdentity{t.Identity}, all)
	}
	for _, w := range all {
		id := at.identity(w)
		if slices.ContainsFunc(out, func(other model.Identity) bool { return other.Name == id.Name }) {
			at.refusef("identity %.64q is there twice", cmp.Or(id.Name, "default"))
		}
		out = append(out, id)
	}
	return out
}

func (at place) identity(w *api.WorkloadIdentity) model.Identity {
	unsupported(at, &w.ServiceName, "identity service_name", "services need no identity")
	unsupported(at, &w.ExtraClaims, "identity extra_claims", "use the claims that every identity has")
	present(&w.Audience)
	out := model.Identity{
		Audience: w.Audience, TTL: w.TTL, Env: w.Env, File: w.File, Path: w.Filepath,
		Change: oneOf(at, "identity change_mode", cmp.Or(w.ChangeMode, "noop"), model.ChangeNoop, model.ChangeRestart, model.ChangeSignal),
	}
	out.Signal = at.changeSignal("identity", out.Change, w.ChangeSignal)
	if w.Name != "" && w.Name != "default" {
		if out.Name = w.Name; !plainName().MatchString(w.Name) {
			at.refusef("identity name %.64q must be up to 128 letters, digits, dashes and underscores", w.Name)
		}
	}
	if slices.Contains(out.Audience, "") {
		at.refusef("identity aud cannot hold an empty name")
	}
	atLeast(at, "identity ttl", out.TTL, 0)
	if out.Path != "" {
		if at.inAlloc("identity filepath", out.Path); !out.File {
			at.refusef("identity filepath needs file = true")
		}
	}
	return out
}

func (at place) payloadFile(p *api.DispatchPayloadConfig) string {
	if p == nil {
		return ""
	}
	if at.name("dispatch_payload file", p.File, maxPathBytes); !filepath.IsLocal("./" + p.File) {
		at.refusef("dispatch_payload file %.64q leaves the task's local folder", p.File)
	}
	return p.File
}
