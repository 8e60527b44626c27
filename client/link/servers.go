package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"drover/internal/pki"
)

const (
	serversFile = "servers" // one address a line

	connectTimeout   = 2 * time.Second
	handshakeTimeout = 5 * time.Second
)

// servers is the addresses that were configured and those that the leader gave.
type servers struct {
	files      files
	configured []string

	mu      sync.Mutex
	learned []string // sorted
	order   []string // all of them, the latest to fail last
}

func loadServers(f files, configured []string) (*servers, error) {
	text, err := f.read(serversFile)
	if err != nil {
		return nil, err
	}
	for _, address := range configured {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, fmt.Errorf("a server must be given as host:port: %w", err)
		}
	}
	s := &servers{files: f, configured: configured, learned: strings.Fields(string(text))}
	if s.shuffle(); len(s.order) == 0 {
		return nil, errors.New("the client has no server to contact")
	}
	return s, nil
}

// Servers returns the addresses that the link may dial, sorted.
func (l *Link) Servers() []string {
	l.servers.mu.Lock()
	defer l.servers.mu.Unlock()
	return slices.Sorted(slices.Values(l.servers.order))
}

func (s *servers) shuffle() {
	s.order = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.configured, s.learned))))
	rand.Shuffle(len(s.order), func(i, j int) { s.order[i], s.order[j] = s.order[j], s.order[i] })
}

func (s *servers) learn(addresses []string) error {
	addresses = slices.Sorted(slices.Values(addresses))
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(addresses) == 0 || slices.Equal(addresses, s.learned) {
		return nil
	}
	s.learned = addresses
	s.shuffle()
	return s.files.write(serversFile, []byte(strings.Join(addresses, "\n")+"\n"))
}

func (s *servers) demote(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.order, address); i >= 0 {
		s.order = append(slices.Delete(s.order, i, i+1), address)
	}
}

// dial tries each server once. Only a refusal by all that answer is a RefusedError.
func (s *servers) dial(ctx context.Context, config *tls.Config) (*tls.Conn, string, error) {
	s.mu.Lock()
	order := slices.Clone(s.order)
	s.mu.Unlock()
	var failures []string
	var refusal error
	undecided := false
	for _, address := range order {
		conn, answered, err := dialOne(ctx, address, config)
		if err == nil {
			return conn, address, nil
		}
		s.demote(address)
		failures = append(failures, address+": "+err.Error())
		if refused(err) {
			refusal = fmt.Errorf("%s: %w", address, err)
		} else if answered {
			undecided = true
		}
	}
	if refusal != nil && !undecided {
		return nil, "", refusal
	}
	slices.Sort(failures)
	return nil, "", fmt.Errorf("no server leads to a leader (%s)", strings.Join(failures, "; "))
}

func dialOne(ctx context.Context, address string, config *tls.Config) (conn *tls.Conn, answered bool, err error) {
	raw, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn = tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		raw.Close()
		if errors.Is(err, pki.ErrWrongCluster) {
			return nil, true, &RefusedError{err.Error()}
		}
		return nil, true, asRefusal(err)
	}
	return conn, true, nil
}
