import pytest

from tadect.labelers import LABELERS


@pytest.fixture(params=["chexpert", "negbio"])
def labeler(request):
    return LABELERS[request.param]
