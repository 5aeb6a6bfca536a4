"""`python -m regwise`, the same as `regwise`."""

from regwise.cli.main import main

if __name__ == "__main__":
    main()
