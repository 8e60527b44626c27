package agent

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"drover/agent/config"
)

func newLogger(cfg *config.Config, monitors slog.Handler) (log *slog.Logger, closeFile func(), err error) {
	out, closeFile := io.Writer(os.Stderr), func() {}
	if cfg.LogFile != "" {
		file, err := os.OpenFile(cfg.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
		if err != nil {
			return nil, nil, fmt.Errorf("log_file: %w", err)
		}
		out, closeFile = io.MultiWriter(file, out), func() { file.Close() }
	}
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	if cfg.LogJSON {
		return slog.New(slog.NewMultiHandler(slog.NewJSONHandler(out, options), monitors)), closeFile, nil
	}
	return slog.New(slog.NewMultiHandler(slog.NewTextHandler(out, options), monitors)), closeFile, nil
}
