package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"drover/agent/server/keyring"
	"drover/internal/model"
	"drover/internal/state"
)

// resealBatch is about how many bytes of variables are sealed again in one entry.
const resealBatch = 64 << 10

// KeyringConfig says how root keys are used and replaced. A zero field takes its default.
type KeyringConfig struct {
	Issuer      string        // the URL that identities name; empty: none
	Interval    time.Duration // between looks for keys to rotate or remove
	RotateAfter time.Duration // the age at which the active key is replaced
	KeepFor     time.Duration // how long an unused key outlives its retirement
}

// secrets is a server's part in variables and identities.
type secrets struct {
	once     sync.Once
	keyring  *keyring.Keyring
	creating sync.Mutex // the first key
	leases   leases
}

// Keyring returns what seals, opens, signs and verifies with the cluster's root keys.
func (s *Server) Keyring() *keyring.Keyring {
	s.secrets.once.Do(func() { s.secrets.keyring = keyring.New(s.cluster.Secret(), s.Region(), s.config.Keyring.Issuer) })
	return s.secrets.keyring
}

// WithKey returns a state whose active key is usable. The first is made only now, since
// that is slow and many clusters need none. So is one to follow a key that came in the
// snapshot of servers with another secret.
func (s *Server) WithKey(ctx context.Context) (*state.Snapshot, error) {
	if snap := s.State().Snapshot(); s.Keyring().Usable(snap.ActiveKey()) {
		return snap, nil
	}
	s.secrets.creating.Lock()
	defer s.secrets.creating.Unlock()
	if !s.Keyring().Usable(s.State().Snapshot().ActiveKey()) {
		if err := s.addKey(ctx, 0); err != nil {
			return nil, err
		}
	}
	if snap := s.State().Snapshot(); s.Keyring().Usable(snap.ActiveKey()) {
		return snap, nil
	}
	return nil, ErrNotLeader // a restore came between
}

func (s *Server) addKey(ctx context.Context, publish model.Time) error {
	key, err := s.Keyring().Generate()
	if err == nil {
		key.PublishTime = publish
		_, err = s.Apply(ctx, 0, &state.AddRootKey{Key: key})
	}
	return err
}

// keepKeyring does, for as long as the term lasts, what is due of root keys and locks.
func (t *term) keepKeyring() {
	var locks sync.WaitGroup
	defer locks.Wait()
	locks.Go(t.expireLocks)

	if key := t.State().Snapshot().ActiveKey(); key != nil && !t.Keyring().Usable(key) {
		t.log.Warn("the restored state comes from servers with another server.encrypt, so its variables cannot be decrypted")
	}
	changed, stop := t.State().Watch(state.Topic{Table: state.RootKeys})
	defer stop()
	for t.ctx.Err() == nil {
		wait, err := t.rotateKeys()
		err = errors.Join(err, t.reseal(), t.removeKeys())
		if err != nil && t.ctx.Err() == nil && !errors.Is(err, state.ErrKeyRetired) {
			t.log.Warn("cannot look after the root keys", "error", err)
		}
		select {
		case <-changed:
		case <-time.After(max(wait, time.Second)):
		case <-t.ctx.Done():
		}
	}
}

// rotateKeys activates the key whose time has come, and publishes the active key's
// successor at half its life, for relying parties to learn. It says when to look again.
func (t *term) rotateKeys() (wait time.Duration, err error) {
	snap, now := t.State().Snapshot(), model.Now()
	wait, life := cmp.Or(t.config.Keyring.Interval, 10*time.Minute), cmp.Or(t.config.Keyring.RotateAfter, 720*time.Hour)
	var next *model.RootKey
	for key := range snap.RootKeys(model.ID{}) {
		if key.State == model.KeyPrepublished && (next == nil || key.PublishTime < next.PublishTime) && t.Keyring().Usable(key) {
			next = key
		}
	}
	switch active := snap.ActiveKey(); {
	case next != nil && next.PublishTime <= now:
		_, err = t.Apply(t.ctx, 0, &state.ActivateRootKey{ID: next.ID})
	case next != nil:
		wait = min(wait, time.Duration(next.PublishTime-now))
	case active != nil && now >= max(active.CreateTime, active.PublishTime).Add(life/2):
		err = t.addKey(t.ctx, now.Add(life/2))
	}
	return wait, err
}

// reseal moves the variables of the keys that a full rotation marked to the active key.
func (t *term) reseal() error {
	snap := t.State().Snapshot()
	var marked []model.ID
	for key := range snap.RootKeys(model.ID{}) {
		if key.State == model.KeyRekeying {
			marked = append(marked, key.ID)
		}
	}
	if marked == nil {
		return nil
	}
	active, size := snap.ActiveKey(), 0
	command := &state.Reseal{Key: active.ID}
	var unreadable error
	for v := range snap.Variables() {
		if !slices.Contains(marked, v.Key) {
			continue
		}
		items, err := t.Keyring().Open(snap, v)
		if err != nil {
			unreadable = err
			continue
		}
		sealed, err := t.Keyring().Seal(active, v.VariableKey, items)
		if err != nil {
			return err
		}
		command.Variables = append(command.Variables, state.Resealed{VariableKey: v.VariableKey, ModifyIndex: v.ModifyIndex, Sealed: sealed})
		if size += len(sealed); size >= resealBatch {
			if _, err := t.Apply(t.ctx, 0, command); err != nil {
				return err
			}
			command.Variables, size = nil, 0
		}
	}
	command.Done = marked
	_, err := t.Apply(t.ctx, 0, command)
	return errors.Join(err, unreadable)
}

// removeKeys removes the keys that have long been inactive, and that nothing depends on.
func (t *term) removeKeys() error {
	snap, keep := t.State().Snapshot(), cmp.Or(t.config.Keyring.KeepFor, time.Hour)
	for key := range snap.RootKeys(model.ID{}) {
		command := &state.DeleteRootKey{ID: key.ID}
		if key.State == model.KeyInactive && model.Now() >= key.RetireTime.Add(keep) && command.Check(snap) == nil {
			if _, err := t.Apply(t.ctx, 0, command); err != nil {
				return err
			}
		}
	}
	return nil
}
