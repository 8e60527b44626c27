package httpapi

import (
	"cmp"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

const (
	minLockTTL  = 10 * time.Second
	maxLockTime = 24 * time.Hour
)

func showLock(lock *model.VariableLock) *api.VariableLock {
	if lock == nil {
		return nil
	}
	return &api.VariableLock{ID: lock.ID.String(), TTL: lock.TTL.String(), LockDelay: lock.Delay.String()}
}

func newLock(in api.VariableLock) (*model.VariableLock, error) {
	ttl, err := time.ParseDuration(cmp.Or(in.TTL, api.DefaultLockTTL.String()))
	if err != nil || ttl < minLockTTL || ttl > maxLockTime {
		return nil, refusal.Invalid.Errorf("a lock's TTL must be between 10 seconds and 24 hours, not %.32q", in.TTL)
	}
	delay, err := time.ParseDuration(cmp.Or(in.LockDelay, api.DefaultLockDelay.String()))
	if err != nil || delay < 0 || delay > maxLockTime {
		return nil, refusal.Invalid.Errorf("a lock's LockDelay must be a duration of at most 24 hours, not %.32q", in.LockDelay)
	}
	return &model.VariableLock{ID: model.NewID(), TTL: ttl, Delay: delay}, nil
}

// lockID returns the lock that a request claims to hold, or zero. A malformed ID is no variable's.
func lockID(in *api.Variable) (model.ID, error) {
	id, err := model.ParseID(in.LockID())
	if err != nil && in.LockID() != "" {
		return id, state.VariableConflict{Locked: true}
	}
	return id, nil
}

// heldBy returns the variable whose lock the request holds.
func (c *call) heldBy(key model.VariableKey, in *api.Variable) (*model.Variable, error) {
	v := c.state.Variable(key)
	switch {
	case in.LockID() == "":
		return nil, refusal.Invalid.Errorf("this needs the ID of the lock, in Lock.ID")
	case v == nil:
		return nil, notFound("variable")
	}
	id, err := lockID(in)
	if err == nil && (v.Lock == nil || v.Lock.ID != id) {
		err = state.VariableConflict{Locked: true}
	}
	return v, err
}

func (c *call) renewLock(key model.VariableKey, in *api.Variable) (*api.Variable, error) {
	v, err := c.heldBy(key, in)
	if err != nil {
		return nil, err
	}
	// A leader that has been deposed unawares must not promise more time.
	if err := c.config.Server.Cluster().Raft().VerifyLeader().Error(); err != nil {
		return nil, unavailablef("the leader changed, and the lock was not renewed: try again")
	}
	if !c.config.Server.RenewLock(v.Lock) {
		return nil, refusal.Conflict.Errorf("the lock's TTL has run out")
	}
	c.w.setIndex(v.ModifyIndex)
	out := c.describeVariable(v)
	out.Lock = showLock(v.Lock)
	return out, nil
}

func (c *call) releaseLock(key model.VariableKey, in *api.Variable) (*api.Variable, error) {
	v, err := c.heldBy(key, in)
	if err != nil {
		return nil, err
	}
	index, err := c.apply(key.Namespace, &state.ReleaseLock{Key: key, Lock: v.Lock.ID})
	out := c.describeVariable(v)
	out.Lock, out.ModifyIndex = nil, index
	return out, err
}
