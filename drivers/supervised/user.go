package supervised

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"

	"drover/drivers"
)

// LookupUser finds a user of the host by name or ID, and describes it in env,
// except where the job has set those variables itself.
func LookupUser(name string, task drivers.Task, env map[string]string) (*syscall.Credential, error) {
	account, credential, err := lookupUser(name)
	if err != nil {
		return nil, fmt.Errorf("looking up user %q: %w", name, err)
	}
	for variable, value := range map[string]string{"HOME": account.HomeDir, "USER": account.Username, "LOGNAME": account.Username} {
		if _, own := task.Spec.Env[variable]; !own {
			env[variable] = value
		}
	}
	return credential, nil
}

// HandOver gives a task's own folders to its user.
func HandOver(task drivers.Task, to *syscall.Credential) error {
	for _, dir := range task.OwnDirs {
		if err := os.Lchown(dir, int(to.Uid), int(to.Gid)); err != nil {
			return err
		}
	}
	return nil
}

func lookupUser(name string) (*user.User, *syscall.Credential, error) {
	lookup := user.Lookup
	if _, err := strconv.Atoi(name); err == nil {
		lookup = user.LookupId
	}
	account, err := lookup(name)
	if err != nil {
		return nil, nil, err
	}
	groups, err := account.GroupIds()
	if err != nil {
		return nil, nil, err
	}
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, nil, err
		}
		ids = append(ids, uint32(id))
	}
	return account, &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

// CheckUser refuses a user that the node denies, or that has a group that it denies.
func CheckUser(credential *syscall.Credential, deniedUIDs, deniedGIDs []drivers.IDRange) error {
	if within(deniedUIDs, credential.Uid) {
		return fmt.Errorf("this node's denied_host_uids forbids running as user ID %d", credential.Uid)
	}
	for _, gid := range append([]uint32{credential.Gid}, credential.Groups...) {
		if within(deniedGIDs, gid) {
			return fmt.Errorf("this node's denied_host_gids forbids running with group ID %d", gid)
		}
	}
	return nil
}

func within(ranges []drivers.IDRange, id uint32) bool {
	return slices.ContainsFunc(ranges, func(r drivers.IDRange) bool { return r.First <= id && id <= r.Last })
}
