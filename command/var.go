package command

import "github.com/urfave/cli/v3"

func varGroup() *cli.Command { return group("var", "") }

func rootGroup() *cli.Command { return group("root", "") }
