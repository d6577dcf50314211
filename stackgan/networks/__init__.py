"""The networks. Only the discriminators and backbones import timm."""
