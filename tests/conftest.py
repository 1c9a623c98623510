import pytest

from tests.support.service import ForkedService, run_service


@pytest.fixture(scope="session")
def service():
    """A real `riskhull serve` with default settings, shared by all tests."""
    with run_service(ForkedService) as running:
        yield running


@pytest.fixture(scope="session")
def client(service):
    return service.http
