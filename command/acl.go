package command

import (
	"errors"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/urfave/cli/v3"
)

func aclBootstrap() *cli.Command {
	return spec{
		name:  "bootstrap",
		args:  "[FILE]",
		usage: "Make a new cluster's management token",
		about: "It works once, and shows the secret once. FILE, or - for standard input, supplies a UUID to be the secret.",
		flags: formatFlags(),
		run:   bootstrapACLs,
	}.command()
}

func bootstrapACLs(c *call) error {
	var secret string
	if c.NArg() > 0 {
		text, err := c.readFile(c.arg(0))
		if err != nil {
			return err
		}
		if secret = strings.Trim(string(text), "\ufeff \t\r\n"); secret == "" {
			return errors.New(inputName(c.arg(0)) + " is empty")
		}
	}
	token, _, err := c.api.ACLTokens().BootstrapOpts(secret, c.write())
	if err != nil {
		return err
	}
	if err := c.showToken(token); err != nil {
		// A bad -t must not lose the only sight of the secret.
		c.printToken(token)
		return err
	}
	return nil
}

func aclTokenSelf() *cli.Command {
	return spec{
		name:  "self",
		usage: "Show the token that is in use",
		flags: formatFlags(),
		run: func(c *call) error {
			token, _, err := c.api.ACLTokens().Self(c.query())
			if err != nil {
				return err
			}
			return c.showToken(token)
		},
	}.command()
}

func (c *call) showToken(token *api.ACLToken) error {
	return c.show(token, func() { c.printToken(token) })
}

func (c *call) printToken(token *api.ACLToken) {
	pairs := []row{{"Accessor ID", token.AccessorID}}
	if token.SecretID != "" {
		pairs = append(pairs, row{"Secret ID", token.SecretID})
	}
	c.out.Pairs(append(pairs,
		row{"Name", token.Name},
		row{"Type", token.Type},
		row{"Global", token.Global},
		row{"Create Time", timestamp(token.CreateTime)},
		row{"Create Index", token.CreateIndex},
		row{"Modify Index", token.ModifyIndex}))
}
