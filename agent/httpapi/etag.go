package httpapi

import (
	"net/http"
	"strings"

	"drover/internal/wire/httperr"
	"drover/internal/wire/rest"
)

func (c *call) setETag(modifyIndex uint64) { c.w.Header().Set("ETag", rest.ETag(modifyIndex)) }

// checkETag holds a write to its If-Match and If-None-Match. modifyIndex is 0 for an
// object that does not exist. Called from an operation of administer, it is atomic with
// the write: the command is refused as stale if the object has changed, and asked for again.
func (c *call) checkETag(kind, name string, modifyIndex uint64) error {
	must, mustNot := c.r.Header.Values("If-Match"), c.r.Header.Values("If-None-Match")
	switch {
	case must != nil && modifyIndex == 0:
		return httperr.Errorf(http.StatusPreconditionFailed, "%s %.255q does not exist, so it matches no ETag", kind, name)
	case must != nil && !listsETag(must, modifyIndex, ""):
		return httperr.Errorf(http.StatusPreconditionFailed, "%s %q has changed: its ETag is now %s", kind, name, rest.ETag(modifyIndex))
	case modifyIndex != 0 && listsETag(mustNot, modifyIndex, "W/"):
		return httperr.Errorf(http.StatusPreconditionFailed, "%s %q exists already, with ETag %s", kind, name, rest.ETag(modifyIndex))
	}
	return nil
}

// listsETag takes a tag with or without its quotes, which shells eat, and passes over a prefix.
func listsETag(headers []string, modifyIndex uint64, prefix string) bool {
	for tag := range strings.SplitSeq(strings.Join(headers, ","), ",") {
		tag = strings.TrimPrefix(strings.TrimSpace(tag), prefix)
		if etag := rest.ETag(modifyIndex); tag == "*" || tag == etag || `"`+tag+`"` == etag {
			return true
		}
	}
	return false
}
