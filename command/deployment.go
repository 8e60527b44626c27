package command

import "github.com/urfave/cli/v3"

func deploymentGroup() *cli.Command { return group("deployment", "") }

func jobDeployments() *cli.Command { return group("deployments", "") }

func jobPromote() *cli.Command { return group("promote", "") }
