package artifact

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// formats are the extensions that are unpacked, each before any that it ends in.
var formats = []string{"tar.gz", "tar.bz2", "tar.xz", "tar.zst", "tgz", "tbz2", "txz", "tzst", "tar", "zip", "gz", "bz2", "xz", "zst"}

// maxWindow bounds the memory that a header of a few bytes can ask for.
const maxWindow = 512 << 20

func formatOf(name string) string {
	for _, format := range formats {
		if strings.HasSuffix(name, "."+format) {
			return format
		}
	}
	return ""
}

// decompress undoes the compression that a format names, if any.
func decompress(r io.Reader, format string) (io.Reader, error) {
	r = bufio.NewReader(r)
	switch {
	case strings.HasSuffix(format, "gz"):
		return gzip.NewReader(r)
	case strings.HasSuffix(format, "bz2"):
		return bzip2.NewReader(r), nil
	case strings.HasSuffix(format, "xz"):
		return xz.NewReader(r, maxWindow)
	case strings.HasSuffix(format, "zst"):
		return zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow))
	}
	return r, nil
}

// nameWindow words the refusal of a window, which any read may meet.
func nameWindow(err error) error {
	if errors.Is(err, xz.ErrMemlimit) || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return invalid("it is compressed with a window past the limit of %d MiB", maxWindow>>20)
	}
	return err
}

// unpack returns what a download holds. If that is a single file, it is given name.
func (o order) unpack(file *os.File, size int64, format, name string) (entries, error) {
	if format == "zip" {
		archive, err := zip.NewReader(file, size)
		if err != nil {
			return nil, fmt.Errorf("unpacking as zip: %w", err)
		}
		return zipEntries(archive), nil
	}
	content, err := decompress(io.NewSectionReader(file, 0, size), format)
	if err != nil {
		return nil, fmt.Errorf("unpacking as %s: %w", format, err)
	} else if strings.HasPrefix(format, "t") {
		return tarEntries(content), nil
	} else if o.Source.Mode == "dir" || o.Source.Subdir != "" {
		return nil, invalid(`it is one file, but mode "dir" and //SUBDIR need an archive or a repository`)
	}
	if format != "" {
		if file, size, err = save(content, o.Config.UnpackedSize); err != nil {
			return nil, err
		}
	}
	return func(visit func(*tar.Header, io.Reader) error) error {
		h := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644, ModTime: time.Now()}
		return visit(h, io.NewSectionReader(file, 0, size))
	}, nil
}

// save copies r to a new file in the working folder.
func save(r io.Reader, limit int64) (*os.File, int64, error) {
	file, err := os.CreateTemp(".", "")
	if err != nil {
		return nil, 0, err
	}
	if limit > 0 {
		r = io.LimitReader(r, limit+1)
	}
	size, err := io.Copy(file, r)
	if limit > 0 && size > limit {
		err = tooLarge(limit)
	}
	return file, size, err
}

func tarEntries(stream io.Reader) entries {
	return func(visit func(*tar.Header, io.Reader) error) error {
		archive := tar.NewReader(stream)
		for {
			h, err := archive.Next()
			switch {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case h.Typeflag == tar.TypeXGlobalHeader:
				continue
			case h.Typeflag == tar.TypeGNUSparse:
				h.Typeflag = tar.TypeReg // the reader fills in the holes
			}
			if err := visit(h, archive); err != nil {
				return err
			}
		}
	}
}

func zipEntries(archive *zip.Reader) entries {
	return func(visit func(*tar.Header, io.Reader) error) error {
		for _, file := range archive.File {
			if err := visitZipped(file, visit); err != nil {
				return err
			}
		}
		return nil
	}
}

func visitZipped(file *zip.File, visit func(*tar.Header, io.Reader) error) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	var target []byte
	if file.Mode()&fs.ModeSymlink != 0 {
		if target, err = io.ReadAll(io.LimitReader(content, maxPath)); err != nil {
			return err
		}
	}
	h, err := tar.FileInfoHeader(file.FileInfo(), string(target))
	if err != nil {
		return invalid("entry %q: %w", file.Name, err)
	}
	// An archive made where there are no modes has the widest.
	if h.Name, h.Mode = file.Name, h.Mode&^0o022; h.Typeflag == tar.TypeDir {
		h.Mode |= h.Mode & 0o444 >> 2
	}
	return visit(h, content)
}

// folderEntries lists a folder that no one else is changing.
func folderEntries(dir string) entries {
	return func(visit func(*tar.Header, io.Reader) error) error {
		r, w := io.Pipe()
		go func() {
			archive := tar.NewWriter(w)
			w.CloseWithError(cmp.Or(archive.AddFS(os.DirFS(dir)), archive.Close()))
		}()
		defer r.Close()
		return tarEntries(r)(visit)
	}
}
