package command

import "github.com/urfave/cli/v3"

func allocExec() *cli.Command { return group("exec", "") }

func jobAction() *cli.Command { return group("action", "") }
