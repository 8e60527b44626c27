package artifact

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// clone checks out a repository with its submodules.
func (o order) clone() (entries, error) {
	s := o.Source
	if strings.HasPrefix(s.Ref, "-") {
		return nil, invalid("option ref %q is not a branch, tag or commit", s.Ref)
	}
	var depth []string
	if n, err := strconv.ParseUint(s.Depth, 10, 31); err != nil && s.Depth != "" {
		return nil, invalid("option depth %q is not a number", s.Depth)
	} else if n > 0 {
		depth = []string{"--depth", s.Depth}
	}
	address, env, err := o.gitAccess()
	if err != nil {
		return nil, err
	}
	const dir = "repository"
	steps := [][]string{{"clone", "--quiet", "--", address, dir}}
	if s.Ref != "" && depth == nil {
		steps = append(steps, []string{"-C", dir, "checkout", "--quiet", s.Ref, "--"})
	} else if s.Ref != "" {
		// Unlike a shallow clone, this can start from a commit.
		steps = [][]string{
			{"init", "--quiet", dir},
			{"-C", dir, "remote", "add", "origin", address},
			{"-C", dir, "fetch", "--quiet", "--depth", s.Depth, "origin", s.Ref},
			{"-C", dir, "checkout", "--quiet", "FETCH_HEAD"},
		}
	} else if depth != nil {
		steps[0] = []string{"clone", "--quiet", "--depth", s.Depth, "--", address, dir}
	}
	for _, args := range append(steps, append([]string{"-C", dir, "submodule", "update", "--quiet", "--init", "--recursive"}, depth...)) {
		var complaint tail
		git := exec.Command("git", args...)
		git.Env, git.Stderr = env, &complaint
		if err := git.Run(); errors.Is(err, exec.ErrNotFound) {
			return nil, errors.New("git is not installed on the node")
		} else if err != nil {
			return nil, fmt.Errorf("git: %w: %s", err, &complaint)
		}
	}
	return folderEntries(dir), nil
}

// gitAccess moves the credentials from the URL to the environment, so that they
// are not in the list of processes, in git's errors, or in the clone's configuration.
func (o order) gitAccess() (address string, env []string, err error) {
	s, u := o.Source, o.Source.url()
	request := http.Request{Header: s.Headers}
	if password, _ := u.User.Password(); u.User != nil && u.Scheme != "ssh" {
		request.SetBasicAuth(u.User.Username(), password)
		u.User = nil
	} else if password != "" {
		return "", nil, invalid("git over ssh takes option sshkey, not a password")
	}
	// Submodules are held to these protocols too, so none can name a file of the node.
	env = append(os.Environ(), "GIT_ALLOW_PROTOCOL=http:https:git:ssh", "GIT_TERMINAL_PROMPT=0")
	count := 0
	for name := range request.Header {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=http.%s://%s/.extraHeader", count, u.Scheme, u.Host),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s: %s", count, name, request.Header.Get(name)))
		count++
	}
	ssh := "ssh -o BatchMode=yes -o UserKnownHostsFile=/dev/null"
	if s.Insecure {
		ssh += " -o StrictHostKeyChecking=no"
		env = append(env, "GIT_SSL_NO_VERIFY=true")
	}
	if s.SSHKey != "" {
		key, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(s.SSHKey, " ", "+")) // a query's + is a space
		if err != nil {
			return "", nil, invalid("option sshkey is not in base64")
		}
		file := filepath.Join(o.Scratch, "key")
		if err := os.WriteFile(file, append(key, '\n'), 0o600); err != nil {
			return "", nil, err
		}
		ssh += ` -i "$KEY_FILE"`
		env = append(env, "KEY_FILE="+file)
	}
	return u.String(), append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(count), "GIT_SSH_COMMAND="+ssh), nil
}
