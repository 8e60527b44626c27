package artifact

import (
	"fmt"
	"os/user"
	"strconv"
)

type account struct{ UID, GID int }

// lookUp takes a name of the host's, or a UID. One that has no account is its own group.
func lookUp(name string) (*account, error) {
	found, err := user.Lookup(name)
	if err != nil {
		found, err = user.LookupId(name)
	}
	if err != nil {
		found = &user.User{Uid: name, Gid: name}
	}
	uid, uidErr := strconv.Atoi(found.Uid)
	gid, gidErr := strconv.Atoi(found.Gid)
	if uidErr != nil || gidErr != nil {
		return nil, fmt.Errorf("the node has no user %q", name)
	}
	return &account{uid, gid}, nil
}

func unprivileged() *account {
	if nobody, err := lookUp("nobody"); err == nil {
		return nobody
	}
	return &account{65534, 65534}
}
