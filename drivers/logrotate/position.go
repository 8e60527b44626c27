package logrotate

// Position returns the number of the current file, and its size.
func (w *Writer) Position() (file int, size int64) { return w.last, w.size }
