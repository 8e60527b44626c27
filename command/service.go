package command

import "github.com/urfave/cli/v3"

func serviceGroup() *cli.Command { return group("service", "") }

func allocChecks() *cli.Command { return group("checks", "") }
