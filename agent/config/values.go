package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"drover/drivers"
	"drover/internal/model"
)

// The types here parse themselves while a file is read, so that their errors have a line.

type logLevel struct{ level slog.Level }

func (l *logLevel) UnmarshalText(text []byte) error {
	level, known := map[string]slog.Level{
		"trace": slog.LevelDebug - 4, "debug": slog.LevelDebug, "info": slog.LevelInfo,
		"warn": slog.LevelWarn, "error": slog.LevelError, "off": math.MaxInt32,
	}[strings.ToLower(string(text))]
	if !known {
		return fmt.Errorf("%q is not one of trace, debug, info, warn, error and off", text)
	}
	l.level = level
	return nil
}

type encryptKey struct{ secret Secret }

func (k *encryptKey) UnmarshalText(text []byte) error {
	key, err := base64.StdEncoding.DecodeString(string(text))
	if err != nil || !slices.Contains([]int{16, 24, 32}, len(key)) {
		return errors.New("the key must be 16, 24 or 32 bytes in base64, such as one from `drover operator gossip keyring generate`")
	}
	k.secret = Secret(key)
	return nil
}

// commaList is written "a, b, c".
type commaList []string

func (l *commaList) UnmarshalText(text []byte) error {
	*l = splitCommas(string(text))
	return nil
}

func splitCommas(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// idRanges is written "0,10-20".
type idRanges []drivers.IDRange

func (l *idRanges) UnmarshalText(text []byte) error {
	*l = nil
	for _, item := range splitCommas(string(text)) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(strings.TrimSpace(from), 10, 32)
		last, err2 := strconv.ParseUint(strings.TrimSpace(to), 10, 32)
		if err1 != nil || err2 != nil || first > last {
			return fmt.Errorf("%q is neither a number nor a rising range such as 10-20", item)
		}
		*l = append(*l, drivers.IDRange{First: uint32(first), Last: uint32(last)})
	}
	return nil
}

// coreList is written "0,4-7".
type coreList []uint16

func (l *coreList) UnmarshalText(text []byte) error {
	var ranges idRanges
	if err := ranges.UnmarshalText(text); err != nil {
		return err
	}
	const maxCore = 8191 // Linux has no more
	if slices.ContainsFunc(ranges, func(r drivers.IDRange) bool { return r.Last > maxCore }) {
		return fmt.Errorf("cores run from 0 to %d", maxCore)
	}
	*l = nil
	for core := range uint32(maxCore + 1) {
		if slices.ContainsFunc(ranges, func(r drivers.IDRange) bool { return r.First <= core && core <= r.Last }) {
			*l = append(*l, uint16(core))
		}
	}
	return nil
}

// byteSize is written "100GB" or "512MiB".
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt64 {
		return errors.New(`expected a size such as "100GB" or "512MiB"`)
	}
	*s = byteSize(size)
	return nil
}

// portRanges is written "22,8000-8100".
type portRanges []model.PortRange

func (l *portRanges) UnmarshalText(text []byte) error {
	var ranges idRanges
	if err := ranges.UnmarshalText(text); err != nil {
		return err
	}
	*l = nil
	for _, r := range ranges {
		if r.First == 0 || r.Last > math.MaxUint16 {
			return errors.New("ports run from 1 to 65535")
		}
		*l = append(*l, model.PortRange{First: uint16(r.First), Last: uint16(r.Last)})
	}
	return nil
}
