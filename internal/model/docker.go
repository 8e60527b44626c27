package model

// DockerDriver runs an image.
const DockerDriver = "docker"

// Docker is the config block of a docker task.
type Docker struct {
	Image string
}

// HostAccess names an option that reaches the host, or is empty.
func (d *Docker) HostAccess() string { return "" }
