"""`python -m swmm_gym` is `swmm-gym`."""

from swmm_gym.cli.app import main

if __name__ == "__main__":
    main()
