"""Hands the requirements in settings.ini to setuptools."""

from configparser import ConfigParser

from setuptools import setup

settings = ConfigParser()
settings.read("settings.ini", encoding="utf-8")
setup(
    install_requires=settings["package"]["requirements"].strip().splitlines(),
    extras_require={name: requirements.strip().splitlines() for name, requirements in settings["extras"].items()},
)
