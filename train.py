"""Train a two-stage StackGAN. Run the same command again to resume."""

from stackgan.training.__main__ import main

if __name__ == "__main__":
    main()
