package artifact

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	maxRedirects    = 10
	maxChecksumFile = 1 << 20
)

// download fetches a source over HTTP. Nothing is unpacked before its checksum has matched.
func (o order) download() (entries, error) {
	s := o.Source
	_, remoteName := path.Split(s.url().Path)
	format := cmp.Or(s.Archive, formatOf(remoteName))
	if unpack, err := strconv.ParseBool(format); err == nil && unpack {
		format = formatOf(remoteName)
	} else if err == nil {
		format = ""
	} else if format != "" && !slices.Contains(formats, format) {
		return nil, invalid("option archive is %q, not false or one of %s", format, strings.Join(formats, ", "))
	}
	name := cmp.Or(o.FileName, s.FileName, strings.TrimSuffix(remoteName, "."+format))
	if format == "" && !filepath.IsLocal(name) {
		return nil, invalid(`%q cannot name the file: set option filename, or mode "file"`, name)
	}
	sum, err := o.checksum(remoteName)
	if err != nil {
		return nil, err
	}
	body, err := o.get(s.URL, o.Config.HTTPMaxSize)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var content io.Reader = body
	if sum != nil {
		content = io.TeeReader(body, sum.hash)
	}
	file, size, err := save(content, o.Config.HTTPMaxSize)
	if err != nil {
		return nil, err
	}
	if sum != nil && !bytes.Equal(sum.hash.Sum(nil), sum.want) {
		return nil, fmt.Errorf("checksums did not match: expected %x, got %x", sum.want, sum.hash.Sum(nil))
	}
	return o.unpack(file, size, format, name)
}

// get sends the job's headers to the source's own host and to no other.
func (o order) get(address string, limit int64) (io.ReadCloser, error) {
	origin := o.Source.url()
	setHeaders := func(r *http.Request, earlier []*http.Request) error {
		r.Header = http.Header{}
		if r.URL.Host == origin.Host && r.URL.Scheme == origin.Scheme {
			r.Header, r.Host = o.Source.Headers.Clone(), o.Source.Headers.Get("Host")
			r.URL.User = cmp.Or(r.URL.User, origin.User)
		}
		if len(earlier) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		return nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = true // a checksum is of the file as it is stored
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: o.Source.Insecure}
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return nil, invalid("not a URL")
	}
	_ = setHeaders(request, nil)
	response, err := (&http.Client{Transport: transport, CheckRedirect: setHeaders}).Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err
	}
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	} else if limit > 0 && response.ContentLength > limit {
		err = tooLarge(limit)
	}
	if err != nil {
		response.Body.Close()
		return nil, err
	}
	return response.Body, nil
}

type checksum struct {
	hash hash.Hash
	want []byte
}

var hashes = map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}

// checksum reads that option, which is TYPE:HEX, HEX or file:URL. It returns nil if there is none.
func (o order) checksum(name string) (*checksum, error) {
	text := strings.TrimSpace(o.Source.Checksum)
	if text == "" {
		return nil, nil
	}
	if address, ok := strings.CutPrefix(text, "file:"); ok {
		body, err := o.get(address, maxChecksumFile)
		if err != nil {
			return nil, fmt.Errorf("checksum file: %w", err)
		}
		defer body.Close()
		list, err := io.ReadAll(io.LimitReader(body, maxChecksumFile))
		if err != nil {
			return nil, fmt.Errorf("checksum file: %w", err)
		}
		if text = findChecksum(string(list), name); text == "" {
			return nil, invalid("the checksum file does not list %q", name)
		}
	}
	kind, digits, typed := strings.Cut(strings.ToLower(text), ":")
	if !typed {
		digits = kind
	}
	want, err := hex.DecodeString(digits)
	for candidate, newHash := range hashes {
		if h := newHash(); err == nil && h.Size() == len(want) && (!typed || kind == candidate) {
			return &checksum{h, want}, nil
		}
	}
	return nil, invalid("the checksum is not md5, sha1, sha256 or sha512, a colon, and as many hex digits as that has")
}

// findChecksum reads lines of "HEX NAME", "TYPE (NAME) = HEX" or HEX alone.
func findChecksum(list, name string) string {
	for line := range strings.Lines(strings.TrimPrefix(list, "\ufeff")) {
		switch words := strings.Fields(line); {
		case len(words) == 1 && words[0][0] != '#':
			return words[0]
		case len(words) == 2 && path.Base(strings.TrimPrefix(words[1], "*")) == name:
			return words[0]
		case len(words) == 4 && path.Base(strings.Trim(words[1], "()")) == name:
			return words[0] + ":" + words[3]
		}
	}
	return ""
}
