package link

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/moby/sys/atomicwriter"

	"drover/internal/model"
	"drover/internal/pki"
)

// identity is a key with the certificates that make it a node's.
type identity struct {
	node      model.ID
	key       ed25519.PrivateKey
	authority []byte
	tls       *tls.Config
	// untried is set from enrolment until a server welcomes it.
	untried atomic.Bool
}

func newIdentity(key ed25519.PrivateKey, certificate, authority []byte) (*identity, error) {
	config, err := pki.NodeTLS(key, certificate, authority)
	if err != nil {
		return nil, err
	}
	node, err := model.ParseID(config.Certificates[0].Leaf.Subject.CommonName)
	if err != nil {
		return nil, fmt.Errorf("the certificate names no node: %w", err)
	}
	return &identity{node: node, key: key, authority: authority, tls: config}, nil
}

// renew takes a new certificate for the same key.
func (l *Link) renew(certificate []byte) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	old := l.identity.Load()
	renewed, err := newIdentity(old.key, certificate, old.authority)
	if err != nil {
		return err
	}
	l.identity.Store(renewed)
	return l.files.writePEM(certificateFile, certificateBlock, certificate)
}

// The files of an identity. A key is nextKeyFile until its certificates are on
// disk, so an enrolment cut short at any point is asked for again with the same key.
const (
	keyFile         = "node-key.pem"
	nextKeyFile     = "next-key.pem"
	certificateFile = "node.pem"
	authorityFile   = "ca.pem"

	keyBlock         = "PRIVATE KEY"
	certificateBlock = "CERTIFICATE"
)

var errDamaged = errors.New("its identity is damaged")

// files is a folder of small files, each replaced whole and durably. Without a
// folder, it drops what is written and has nothing to read.
type files struct{ dir string }

// read returns nothing for a file that does not exist.
func (f files) read(name string) ([]byte, error) {
	if f.dir == "" {
		return nil, nil
	}
	data, err := os.ReadFile(filepath.Join(f.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (f files) write(name string, data []byte) error {
	if f.dir == "" {
		return nil
	}
	if err := atomicwriter.WriteFile(filepath.Join(f.dir, name), data, 0o600); err != nil {
		return err
	}
	return f.sync()
}

func (f files) rename(from, to string) error {
	if f.dir == "" {
		return nil
	}
	if err := os.Rename(filepath.Join(f.dir, from), filepath.Join(f.dir, to)); err != nil {
		return err
	}
	return f.sync()
}

// sync makes a rename in the folder durable, which atomicwriter does not.
func (f files) sync() error {
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f files) writePEM(name, kind string, der []byte) error {
	return f.write(name, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// fromPEM returns nothing for anything but PEM, which then fails to parse.
func fromPEM(text []byte) []byte {
	if block, _ := pem.Decode(text); block != nil {
		return block.Bytes
	}
	return nil
}

func parseKey(text []byte) ed25519.PrivateKey {
	parsed, _ := x509.ParsePKCS8PrivateKey(fromPEM(text))
	key, _ := parsed.(ed25519.PrivateKey)
	return key
}

// loadIdentity returns nil if the node has not joined.
func (f files) loadIdentity() (*identity, error) {
	key, keyErr := f.read(keyFile)
	certificate, certificateErr := f.read(certificateFile)
	authority, authorityErr := f.read(authorityFile)
	if err := errors.Join(keyErr, certificateErr, authorityErr); err != nil || key == nil {
		return nil, err
	}
	id, err := newIdentity(parseKey(key), fromPEM(certificate), fromPEM(authority))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return id, nil
}

// nextKey returns the key to enrol with, which is on disk before any server sees it.
func (f files) nextKey() (ed25519.PrivateKey, error) {
	text, err := f.read(nextKeyFile)
	if key := parseKey(text); key != nil || err != nil {
		return key, err
	}
	key, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, f.writePEM(nextKeyFile, keyBlock, der)
}

// saveIdentity makes the next key the node's.
func (f files) saveIdentity(certificate, authority []byte) error {
	if err := f.writePEM(authorityFile, certificateBlock, authority); err != nil {
		return err
	}
	if err := f.writePEM(certificateFile, certificateBlock, certificate); err != nil {
		return err
	}
	return f.rename(nextKeyFile, keyFile)
}
